// Compiles its argument with NVRTC, and launches the kernel `k` on one word.
#include <cuda.h>
#include <nvrtc.h>

#include <vector>

int main(int, char** words) {
  nvrtcProgram program;
  const char* flags[] = {"-arch=sm_90", "-lineinfo"};
  size_t size;
  if (nvrtcCreateProgram(&program, words[1], "given.cu", 0, nullptr, nullptr)) return 1;
  if (nvrtcCompileProgram(program, 2, flags) || nvrtcGetCUBINSize(program, &size)) return 2;
  std::vector<char> image(size);
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr word;
  void* arguments[] = {&word};
  return nvrtcGetCUBIN(program, image.data()) || cuModuleLoadData(&module, image.data()) ||
         cuModuleGetFunction(&kernel, module, "k") || cuMemAlloc(&word, 4) ||
         cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr);
}
