#include "agree.h"

CALLED int interpret(unsigned program) {
    int value = 1;
    for (; program; program /= 11) switch (program % 11) {
        case 0: value += 3; break;
        case 1: value *= 2;  // falls through
        case 2: value -= 1; break;
        case 3: value ^= 0x55; continue;
        case 4: if (value > 90) return value; break;
        case 5: value = -value; break;
        case 6: value /= 3; break;
        case 7: for (int i = 0; i < value % 4; i++) value += i; break;
        case 9: value |= 8; break;
        default: value %= 17;
    }
    return value;
}

// The loop has two ways in.
CALLED int tangle(int n) {
    int sum = 0;
    if (n & 1) goto middle;
top:
    sum += n--;
middle:
    sum ^= 3 * n;
    if (--n > 0) goto top;
    return sum;
}

CALLED int duff(int n) {
    int sum = 0, rounds = (n + 3) / 4;
    switch (n % 4) {
        case 0: do { sum += 1;
        case 3: sum *= 3;
        case 2: sum -= rounds;
        case 1: sum %= 1009; } while (--rounds > 0);
    }
    return sum;
}

BOTH long long compute(int thread) {
    int found = -1;
    for (int row = 1; row < 9 && found < 0; row++)
        for (int column = 1; column < 9; column++) {
            if (column % 3 == thread % 3) continue;
            if (row * column > thread) { found = 9 * row + column; break; }
        }
    return interpret(thread * 2654435761u) + 1000LL * tangle(thread) + 1000000LL * duff(thread + 1) + found;
}
