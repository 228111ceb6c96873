int total(bool races);

int main(int count, char**) { return total(count > 1) != 200 + 1000 + 8 + 20 + 2000 + 40000 - 1; }
