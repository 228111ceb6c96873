#include "agree.h"

typedef int (*Step)(int, int);
CALLED int add(int a, int b) { return a + b; }
CALLED int multiply(int a, int b) { return a * b; }
CALLED int again(int a, int b);
__device__ Step device_steps[] = {add, multiply, again};

BOTH Step step(int number) {
#ifdef __CUDA_ARCH__
    return device_steps[number % 3];
#else
    Step steps[] = {add, multiply, again};
    return steps[number % 3];
#endif
}
CALLED int again(int a, int b) { return a > 0 ? step(a + b)(a - 1, b) + 1 : b; }

struct Node {
    BOTH virtual long long value(int x) const = 0;
    BOTH virtual ~Node() {}
};
struct Leaf : Node {
    int weight;
    BOTH explicit Leaf(int weight) : weight(weight) {}
    BOTH long long value(int x) const override { return weight * x; }
};
struct Pair : Node {
    Node *left, *right;
    BOTH Pair(Node *left, Node *right) : left(left), right(right) {}
    BOTH long long value(int x) const override { return 3 * left->value(x + 1) - right->value(x); }
    BOTH ~Pair() override { delete left; delete right; }
};

BOTH long long compute(int thread) {
    Node *tree = new Leaf(thread);
    for (int depth = 0; depth < thread % 4; depth++) tree = new Pair(tree, new Leaf(depth + 2));
    long long answer = tree->value(thread) + step(thread)(thread % 7, 5);
    delete tree;
    return answer;
}
