// flags: --grid 1 --block 1
// expect: misaligned
__global__ void read_header(const char* bytes, int* out) {
#ifdef FIXED
  *out = *reinterpret_cast<const int*>(bytes + 4);
#else
  *out = *reinterpret_cast<const int*>(bytes + 2);
#endif
}
