#include "agree.h"

struct Padded { char tag; double weight; short sizes[3]; bool flag; };
struct Bytes { unsigned char items[7]; };
struct __attribute__((packed)) Packed { char tag; int count; long long total; };
struct Large { int items[70]; };

CALLED Padded grow(Padded padded, signed char by, bool flip) {
    padded.sizes[padded.tag % 3] += by;
    padded.weight *= 2;
    padded.flag ^= flip;
    return padded;
}
CALLED Bytes rotate(Bytes bytes, unsigned short by) {
    Bytes rotated;
    for (int at = 0; at < 7; at++) rotated.items[at] = bytes.items[(at + by) % 7];
    return rotated;
}
CALLED Packed count(Packed packed) { return {char(packed.tag + 1), packed.count - 9, packed.total * packed.count}; }
CALLED Large scale(Large large, int at) { large.items[at] *= 3; return large; }
CALLED __int128 square(__int128 x) { return x * x; }
CALLED float4 swap(float4 v) { return {v.w, v.z, v.y, v.x}; }
CALLED Padded repeat(Padded padded, int n) { return n ? grow(repeat(padded, n - 1), -n, true) : padded; }

BOTH long long compute(int thread) {
    Padded padded;
    padded.tag = thread, padded.weight = 0.25 * thread, padded.flag = false;
    for (short &size : padded.sizes) size = 4;
    padded = repeat(padded, thread % 4);
    Bytes bytes = rotate({{1, 2, 3, 200, 5, 6, (unsigned char)thread}}, thread);
    Packed packed = count({char(thread), thread - 40, 1LL << 33});
    Large large;
    for (int at = 0; at < 70; at++) large.items[at] = at + thread;
    large = scale(large, thread % 70);
    float4 v = swap({1, 2, 3, float(thread)});
    return padded.sizes[thread % 3] + int(4 * padded.weight) + padded.flag + bytes.items[0] * bytes.items[6]
        + packed.tag + packed.count + packed.total + large.items[thread % 70] + large.items[69]
        + (long long)(square((__int128(thread) << 50) + 3) >> 70) + int(v.x * v.y);
}
