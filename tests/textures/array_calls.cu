// Prints what the calls on arrays, textures and surfaces answer. array_calls.txt is a GPU's output.
#include <algorithm>
#include <cstdio>
#include <numeric>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

cudaChannelFormatDesc bytes = cudaCreateChannelDesc<unsigned char>(), words = cudaCreateChannelDesc<unsigned>();
const cudaMemcpyKind in = cudaMemcpyHostToDevice, out = cudaMemcpyDeviceToHost;
unsigned numbers[64], zeros[64];

__global__ void nothing() {}

void describe(cudaArray_t array) {
    cudaChannelFormatDesc format, again;
    cudaExtent extent;
    unsigned flags;
    cudaArrayGetInfo(&format, &extent, &flags, array);
    cudaGetChannelDesc(&again, array);
    printf("  %zu x %zu x %zu, flags %u, bits %d %d %d %d, kind %d %d\n", extent.width, extent.height,
           extent.depth, flags, format.x, format.y, format.z, format.w, format.f, again.f);
}

cudaError_t make(cudaChannelFormatDesc format, size_t width, size_t height, size_t depth, unsigned flags = 0) {
    cudaArray_t array = nullptr;
    cudaError_t status = cudaMalloc3DArray(&array, &format, {width, height, depth}, flags);
    if (array) describe(array);
    return status ? status : cudaFreeArray(array);
}

void print(const unsigned* values, int count) {
    for (int i = 0; i < count; i++) printf(" %u", values[i]);
    printf("\n");
}

void dump(cudaArray_t array) {
    unsigned values[15];
    cudaMemcpy2DFromArray(values, 20, array, 0, 0, 20, 3, out);
    print(values, 15);
    cudaMemcpy2DToArray(array, 0, 0, zeros, 20, 20, 3, in);
}

void allocation() {
    SHOW(make(words, 5, 0, 0));
    SHOW(make(cudaCreateChannelDescHalf2(), 5, 3, 0, cudaArrayTextureGather));
    SHOW(make(cudaCreateChannelDesc<short4>(), 5, 3, 2, cudaArraySurfaceLoadStore));
    SHOW(make(words, 5, 0, 2, cudaArrayLayered));
    SHOW(make(words, 4, 4, 12, cudaArrayLayered | cudaArrayCubemap));
    SHOW(make(words, 0, 0, 0));
    SHOW(make(words, 0, 3, 0));
    SHOW(make(words, 5, 0, 2));
    SHOW(make(words, 5, 3, 0, cudaArrayLayered));
    SHOW(make(words, 5, 4, 6, cudaArrayCubemap));
    SHOW(make(words, 4, 4, 12, cudaArrayCubemap));
    SHOW(make(words, 4, 4, 7, cudaArrayLayered | cudaArrayCubemap));
    SHOW(make(words, 4, 4, 4, cudaArrayTextureGather));
    SHOW(make(bytes, 131072, 0, 0));
    SHOW(make(bytes, 131073, 0, 0));
    SHOW(make(bytes, 1, 65537, 0));
    SHOW(make(bytes, 16385, 1, 1));
    SHOW(make(bytes, 1, 1, 2049, cudaArrayLayered));
    SHOW(make({8, 8, 8, 0, cudaChannelFormatKindUnsigned}, 4, 4, 0));
    SHOW(make({8, 16, 0, 0, cudaChannelFormatKindUnsigned}, 4, 4, 0));
    SHOW(make({8, 0, 0, 0, cudaChannelFormatKindFloat}, 4, 4, 0));
    SHOW(make({64, 0, 0, 0, cudaChannelFormatKindFloat}, 4, 4, 0));
    SHOW(make({0, 0, 0, 0, cudaChannelFormatKindNone}, 4, 4, 0));
    SHOW(cudaFreeArray(nullptr));
    cudaMipmappedArray_t mipmap;
    cudaArray_t level;
    SHOW(cudaMallocMipmappedArray(&mipmap, &words, {10, 3, 0}, 9));
    for (int i = 0; i < 4; i++)
        if (!cudaGetMipmappedArrayLevel(&level, mipmap, i)) describe(level);
    SHOW(cudaGetMipmappedArrayLevel(&level, mipmap, 4));
    SHOW(cudaFreeArray(level));
    SHOW(cudaFreeMipmappedArray(mipmap));
    SHOW(cudaFreeMipmappedArray(nullptr));
}

void copies() {
    cudaArray_t a, b, line, box;
    cudaStream_t stream;
    unsigned *device, got[64] = {};
    cudaStreamCreate(&stream);
    cudaMalloc(&device, sizeof numbers);
    cudaMemcpy(device, numbers, sizeof numbers, in);
    cudaMallocArray(&a, &words, 5, 3);
    cudaMallocArray(&b, &words, 5, 3);
    cudaMallocArray(&line, &words, 15);
    for (auto array : {a, b}) cudaMemcpy2DToArray(array, 0, 0, zeros, 20, 20, 3, in);
    SHOW(cudaMemcpy2DToArray(a, 4, 1, numbers, 32, 12, 2, in)), dump(a);
    SHOW(cudaMemcpy2DToArrayAsync(a, 8, 0, device, 16, 8, 3, cudaMemcpyDeviceToDevice, stream)), dump(a);
    SHOW(cudaMemcpyToArray(a, 0, 0, numbers, 60, in)), dump(a);
    SHOW(cudaMemcpyToArray(a, 12, 0, numbers, 36, in)), dump(a);
    SHOW(cudaMemcpyToArrayAsync(a, 4, 1, device, 8, cudaMemcpyDefault, stream)), dump(a);
    SHOW(cudaMemcpyToArray(a, 4, 0, numbers, 60, in));
    SHOW(cudaMemcpyToArray(a, 0, 0, numbers, 60, out));
    SHOW(cudaMemcpy2DToArray(a, 12, 0, numbers, 32, 12, 2, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 2, numbers, 32, 12, 2, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 0, numbers, 8, 12, 2, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 0, numbers, 32, 0, 2, in));
    SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, numbers, 32, 12, 2, in));
    SHOW(cudaMemcpy2DFromArray(got, 20, a, 0, 0, 20, 3, in));
    cudaMemcpyToArray(a, 0, 0, numbers, 60, in);
    SHOW(cudaMemcpyFromArray(got, a, 8, 0, 44, out)), print(got, 12);
    SHOW(cudaMemcpyFromArrayAsync(got, a, 0, 2, 8, out, stream)), cudaStreamSynchronize(stream), print(got, 3);
    SHOW(cudaMemcpy2DFromArrayAsync(got, 12, a, 4, 1, 8, 2, out, stream)), cudaStreamSynchronize(stream);
    print(got, 6);
    SHOW(cudaMemcpy2DArrayToArray(b, 8, 1, a, 4, 0, 12, 2)), dump(b);
    SHOW(cudaMemcpyArrayToArray(b, 8, 0, a, 4, 1, 32)), dump(b);
    SHOW(cudaMemcpy2DToArray(line, 0, 0, numbers, 60, 60, 1, in));
    SHOW(cudaMemcpyArrayToArray(b, 0, 0, line, 4, 0, 56)), dump(b);

    cudaMalloc3DArray(&box, &words, {4, 3, 3});
    cudaMemcpy3DParms copy = {nullptr, {0, 1, 0}, {numbers, 20, 5, 4}, box, {}, {}, {4, 3, 3}, in};
    SHOW(cudaMemcpy3D(&copy));
    for (size_t pitch : {8, 12, 24, 32})
        for (size_t x : {0, 1, 4}) {
            std::fill(got, got + 64, 0);
            copy = {box, {1, 1, 1}, {}, nullptr, {x, 0, 0}, {got, pitch, pitch / 4, 2}, {2, 2, 2}, out};
            printf("pitch %zu, x %zu: ", pitch, x);
            SHOW(cudaMemcpy3DAsync(&copy, stream)), cudaStreamSynchronize(stream), print(got, 16);
        }
    copy = {box, {}, {}, nullptr, {0, 1, 0}, {got, 8, 2, 2}, {2, 2, 2}, out};
    SHOW(cudaMemcpy3D(&copy));
    copy = {box, {}, {}, nullptr, {}, {got, 8, 2, 0}, {2, 2, 1}, out};
    SHOW(cudaMemcpy3D(&copy));
    copy = {box, {}, {}, nullptr, {}, {got, 4, 2, 2}, {2, 2, 1}, out};
    SHOW(cudaMemcpy3D(&copy));
    copy = {box, {1, 0, 2}, {}, b, {2, 1, 0}, {}, {3, 2, 1}, cudaMemcpyDeviceToDevice};
    SHOW(cudaMemcpy3D(&copy)), dump(b);
    copy.extent.width = 4;
    SHOW(cudaMemcpy3D(&copy));
    copy.extent = {1, 1, 2};
    SHOW(cudaMemcpy3D(&copy));
    copy.extent.depth = 1, copy.srcPtr = {device, 20, 5, 4};
    SHOW(cudaMemcpy3D(&copy));
}

void objects() {
    char* device;
    cudaMalloc(&device, 4096);
    cudaResourceDesc r = {cudaResourceTypeLinear}, back;
    cudaTextureDesc t = {}, kept;
    unsigned long long object;
    auto linear = [&](char* start, size_t size) {
        r.res.linear = {start, words, size};
        return cudaCreateTextureObject(&object, &r, &t, nullptr);
    };
    auto pitched = [&](char* start, size_t width, size_t height, size_t pitch) {
        r.res.pitch2D = {start, words, width, height, pitch};
        return cudaCreateTextureObject(&object, &r, &t, nullptr);
    };
    SHOW(linear(device + 512, 100));
    SHOW(cudaGetTextureObjectResourceDesc(&back, object));
    printf("  %d %td %zu\n", back.resType, (char*)back.res.linear.devPtr - device, back.res.linear.sizeInBytes);
    SHOW(cudaDestroyTextureObject(object));
    SHOW(cudaDestroyTextureObject(0));
    SHOW(linear(device + 4, 100));
    SHOW(linear(device + 256, 100));
    SHOW(linear(device, 0));
    SHOW(linear(device, 8192));
    SHOW(linear(device, 1ull << 31));
    SHOW(linear(nullptr, 100));
    SHOW(linear(device, 100)), SHOW(cudaCreateSurfaceObject(&object, &r));
    r.resType = cudaResourceTypePitch2D;
    SHOW(pitched(device, 8, 4, 32));
    SHOW(pitched(device + 32, 8, 4, 32));
    SHOW(pitched(device, 8, 4, 48));
    SHOW(pitched(device, 9, 4, 32));
    SHOW(pitched(device, 0, 4, 32));
    SHOW(pitched(device, 8, 0, 32));
    r = {cudaResourceTypeArray};
    SHOW(cudaCreateTextureObject(&object, &r, &t, nullptr));
    cudaMallocArray(&r.res.array.array, &words, 5, 3);
    t.addressMode[1] = cudaAddressModeBorder, t.normalizedCoords = 1;
    SHOW(cudaCreateTextureObject(&object, &r, &t, nullptr));
    SHOW(cudaGetTextureObjectTextureDesc(&kept, object));
    printf("  %d %d %d\n", kept.addressMode[0], kept.addressMode[1], kept.normalizedCoords);
    SHOW(cudaCreateTextureObject(&object, &r, nullptr, nullptr));
    SHOW(cudaCreateSurfaceObject(&object, &r));
    cudaMallocArray(&r.res.array.array, &words, 5, 3, cudaArraySurfaceLoadStore);
    SHOW(cudaCreateSurfaceObject(&object, &r));
    SHOW(cudaGetSurfaceObjectResourceDesc(&back, object));
    printf("  %d %d\n", back.resType, back.res.array.array == r.res.array.array);
    SHOW(cudaDestroySurfaceObject(object));
    SHOW(cudaDestroySurfaceObject(object));
    SHOW(cudaDestroySurfaceObject(0));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    std::iota(numbers, numbers + 64, 1);
    allocation();
    copies();
    objects();
    nothing<<<1, 1>>>();
}
