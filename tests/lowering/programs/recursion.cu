#include "agree.h"

CALLED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

CALLED int odd_steps(int n, bool negate);
CALLED int even_steps(int n, bool negate) {
    if (n == 0) return 1;
    int rest = odd_steps(n - 1, !negate);
    return negate ? 3 - rest : 2 * rest + n;
}
CALLED int odd_steps(int n, bool negate) { return n ? even_steps(n - 1, negate) ^ fibonacci(n % 5) : 7; }

// Each level reads the arrays in the frames of all its callers.
struct Level { const Level *caller; short digits[3]; };
CALLED double descend(const Level *caller, int depth) {
    Level level{caller, {short(depth), short(-depth), 5}};
    level.digits[depth % 3] += 2;
    double sum = depth ? 0.5 * descend(&level, depth - 1) : 0;
    for (const Level *each = &level; each; each = each->caller) sum += each->digits[depth % 3];
    return sum;
}

CALLED void merge_sort(int *items, int *spare, int n) {
    if (n < 2) return;
    merge_sort(items, spare, n / 2);
    merge_sort(items + n / 2, spare, n - n / 2);
    for (int left = 0, right = n / 2, at = 0; at < n; at++)
        spare[at] = right == n || (left < n / 2 && items[left] < items[right]) ? items[left++] : items[right++];
    for (int at = 0; at < n; at++) items[at] = spare[at];
}

BOTH long long compute(int thread) {
    int items[13], spare[13], n = 1 + thread % 13;
    for (int at = 0; at < n; at++) items[at] = (at * 37 + thread) % 23;
    merge_sort(items, spare, n);
    long long sum = fibonacci(thread % 11) + even_steps(thread % 9, thread & 1);
    for (int at = 0; at < n; at++) sum = sum * 7 + items[at];
    return sum + (long long)(256 * descend(nullptr, thread % 7));
}
