// Each scenario is named on the command line. A comment marks the line that its report must show.
#include <cstdio>
#include <cstring>

constexpr int SIDE = 8;
float ones[SIDE * SIDE], *out;

__global__ void sample(cudaTextureObject_t t, float* out, float shift) {
    out[threadIdx.x] = 2 * tex2D<float>(t, threadIdx.x + shift, 0.5f);  // sample
}

__global__ void first_channel(cudaTextureObject_t t, float* out, int channel) {
    float2 texel = tex2D<float2>(t, threadIdx.x, 0);  // first_channel
    out[threadIdx.x] = 2 * (channel ? texel.y : texel.x);
}

__global__ void fetch(cudaTextureObject_t t, float* out, int shift) {
    out[threadIdx.x] = 2 * tex1Dfetch<float>(t, threadIdx.x + shift);  // fetch
}

__global__ void gradients(cudaTextureObject_t t, float* out) {
    out[threadIdx.x] = tex2DGrad<float>(t, 0, 0, {1, 0}, {0, 1});
}

__global__ void store(cudaSurfaceObject_t s, int step, int shift) {
    surf2Dwrite(float(threadIdx.x), s, threadIdx.x * step + shift, 0);  // store
}

__global__ void reverse(cudaSurfaceObject_t s, cudaTextureObject_t t, float* out, bool waits) {
    surf2Dwrite(float(threadIdx.x), s, 4 * threadIdx.x, 0);
    if (waits) __syncthreads();
    int other = SIDE - 1 - threadIdx.x;
    out[threadIdx.x] = t ? tex2D<float>(t, other, 0) : surf2Dread<float>(s, 4 * other, 0);  // reverse
}

template <class T = float> cudaArray_t array(int filled) {
    cudaArray_t made;
    auto format = cudaCreateChannelDesc<T>();
    cudaMallocArray(&made, &format, SIDE, SIDE, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(made, 0, 0, ones, 4 * SIDE, 4 * filled, 1, cudaMemcpyHostToDevice);
    return made;
}

cudaResourceDesc on(cudaArray_t array) { return {cudaResourceTypeArray, {{array}}}; }

cudaResourceDesc on_memory(int allocated, int claimed) {
    cudaResourceDesc r = {cudaResourceTypeLinear};
    r.res.linear = {nullptr, cudaCreateChannelDesc<float>(), 4u * claimed};
    cudaMalloc(&r.res.linear.devPtr, 4 * allocated);
    cudaMemset(r.res.linear.devPtr, 0, 4 * allocated);
    return r;
}

cudaTextureObject_t texture(cudaResourceDesc r, int srgb = 0) {
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    sampling.sRGB = srgb;
    cudaTextureObject_t made;
    cudaCreateTextureObject(&made, &r, &sampling, nullptr);
    return made;
}

cudaSurfaceObject_t surface(cudaArray_t array) {
    cudaResourceDesc r = on(array);
    cudaSurfaceObject_t made;
    cudaCreateSurfaceObject(&made, &r);
    return made;
}

int main(int, char** words) {
    auto is = [&](const char* name) { return !strcmp(words[1], name); };
    cudaMalloc(&out, 4 * SIDE);
    cudaArray_t a = array(4);
    cudaTextureObject_t t = texture(on(a));
    cudaSurfaceObject_t s = surface(a);
    if (is("weightless_tap")) sample<<<1, 4>>>(t, out, 0.5f);
    if (is("unwritten_texel")) sample<<<1, 4>>>(t, out, 0.75f);
    if (is("unused_channel") || is("unwritten_channel")) {
        cudaArray_t pairs = array<float2>(0);
        store<<<1, SIDE>>>(surface(pairs), 8, 0);
        first_channel<<<1, SIDE>>>(texture(on(pairs)), out, is("unwritten_channel"));
    }
    if (is("fetch_beyond_texture")) fetch<<<1, SIDE>>>(texture(on_memory(4, 4)), out, -2);
    if (is("texture_beyond_memory")) fetch<<<1, SIDE>>>(texture(on_memory(4, SIDE)), out, 0);
    if (is("freed_array")) cudaFreeArray(a), sample<<<1, 4>>>(t, out, 0.5f);
    if (is("destroyed_texture")) cudaDestroyTextureObject(t), sample<<<1, 4>>>(t, out, 0.5f);
    if (is("past_the_row")) store<<<1, SIDE>>>(s, 4, 4);
    if (is("x_not_in_bytes")) store<<<1, SIDE>>>(s, 1, 0);
    if (is("same_texel")) store<<<1, SIDE>>>(s, 0, 0);
    if (is("surface_with_barrier")) reverse<<<1, SIDE>>>(s, 0, out, true);
    if (is("surface_without_barrier")) reverse<<<1, SIDE>>>(s, 0, out, false);
    if (is("texture_of_own_writes")) reverse<<<1, SIDE>>>(s, t, out, true);
    if (is("one_stream") || is("two_streams")) {
        cudaStream_t streams[2];
        for (auto& stream : streams) cudaStreamCreate(&stream);
        store<<<1, SIDE, 0, streams[0]>>>(s, 4, 0);
        sample<<<1, SIDE, 0, streams[is("two_streams")]>>>(t, out, 0.5f);
    }
    if (is("no_object")) sample<<<1, 4>>>(0, out, 0.5f);
    if (is("other_shape")) fetch<<<1, 4>>>(t, out, 0);
    if (is("gradients")) gradients<<<1, 4>>>(t, out);
    if (is("srgb")) texture(on(a), 1);
    cudaDeviceSynchronize();
}
