// Makes each texture or surface that a file of cases describes, uses it, and writes down what happened.
#include <cstdio>
#include <vector>

enum Use { FETCH, D1, D2, D3, A1, A2, CUBE, ACUBE, LOD1, LOD2, LOD3, LODA2, LODCUBE, GATHER, SURFACE };

struct Case {
    int use, resource, bits, channels, kind, width, height, depth, flags, levels, count;
    int geometry, access, boundary, writes;
    cudaTextureDesc sampling;
};

template <int use> __global__ void sample(cudaTextureObject_t t, const float4* at, float4* out, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        auto [x, y, z, w] = at[i];
        if (use == FETCH) out[i] = tex1Dfetch<float4>(t, __float_as_int(x));
        if (use == D1) out[i] = tex1D<float4>(t, x);
        if (use == D2) out[i] = tex2D<float4>(t, x, y);
        if (use == D3) out[i] = tex3D<float4>(t, x, y, z);
        if (use == A1) out[i] = tex1DLayered<float4>(t, x, __float_as_int(y));
        if (use == A2) out[i] = tex2DLayered<float4>(t, x, y, __float_as_int(z));
        if (use == CUBE) out[i] = texCubemap<float4>(t, x, y, z);
        if (use == ACUBE) out[i] = texCubemapLayered<float4>(t, x, y, z, __float_as_int(w));
        if (use == LOD1) out[i] = tex1DLod<float4>(t, x, w);
        if (use == LOD2) out[i] = tex2DLod<float4>(t, x, y, w);
        if (use == LOD3) out[i] = tex3DLod<float4>(t, x, y, z, w);
        if (use == LODA2) out[i] = tex2DLayeredLod<float4>(t, x, y, __float_as_int(z), w);
        if (use == LODCUBE) out[i] = texCubemapLod<float4>(t, x, y, z, w);
        if (use == GATHER) out[i] = i % 2 ? tex2Dgather<float4>(t, x, y, 0) : tex2Dgather<float4>(t, x, y, 3);
    }
}

template <class T, int geometry, cudaSurfaceBoundaryMode mode>
__device__ void touch(cudaSurfaceObject_t s, int4 p, T* value, bool writes) {
    if (geometry == D1) writes ? surf1Dwrite(*value, s, p.x, mode) : surf1Dread(value, s, p.x, mode);
    if (geometry == D2) writes ? surf2Dwrite(*value, s, p.x, p.y, mode) : surf2Dread(value, s, p.x, p.y, mode);
    if (geometry == D3)
        writes ? surf3Dwrite(*value, s, p.x, p.y, p.z, mode) : surf3Dread(value, s, p.x, p.y, p.z, mode);
    if (geometry == A1)
        writes ? surf1DLayeredwrite(*value, s, p.x, p.y, mode) : surf1DLayeredread(value, s, p.x, p.y, mode);
    if (geometry == A2)
        writes ? surf2DLayeredwrite(*value, s, p.x, p.y, p.z, mode)
               : surf2DLayeredread(value, s, p.x, p.y, p.z, mode);
    if (geometry == CUBE)
        writes ? surfCubemapwrite(*value, s, p.x, p.y, p.z, mode)
               : surfCubemapread(value, s, p.x, p.y, p.z, mode);
}

// One thread does it all, because clamped writes land on each other.
template <class T, int geometry>
__global__ void surface(cudaSurfaceObject_t s, const int4* at, uint4* out, int count, int mode, bool writes) {
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        unsigned n = 0x9E3779B9u * (i + 1);
        out[i] = writes ? make_uint4(n, n * 3, n * 5, n * 7) : make_uint4(0, 0, 0, 0);
        if (mode == cudaBoundaryModeZero) touch<T, geometry, cudaBoundaryModeZero>(s, at[i], (T*)&out[i], writes);
        if (mode == cudaBoundaryModeClamp) touch<T, geometry, cudaBoundaryModeClamp>(s, at[i], (T*)&out[i], writes);
        if (mode == cudaBoundaryModeTrap) touch<T, geometry, cudaBoundaryModeTrap>(s, at[i], (T*)&out[i], writes);
    }
}

decltype(&sample<FETCH>) samplers[] = {
    sample<FETCH>, sample<D1>, sample<D2>, sample<D3>, sample<A1>, sample<A2>, sample<CUBE>, sample<ACUBE>,
    sample<LOD1>, sample<LOD2>, sample<LOD3>, sample<LODA2>, sample<LODCUBE>, sample<GATHER>};
decltype(&surface<unsigned, D1>) by_geometry[] = {
    nullptr, surface<unsigned, D1>, surface<unsigned, D2>, surface<unsigned, D3>, surface<unsigned, A1>,
    surface<unsigned, A2>, surface<unsigned, CUBE>};
decltype(&surface<unsigned, D2>) by_access[] = {
    nullptr, surface<signed char, D2>, surface<short, D2>, surface<uchar4, D2>, surface<ushort4, D2>,
    surface<unsigned long long, D2>, surface<float4, D2>};

FILE *input, *output;

std::vector<char> take(size_t size) {
    std::vector<char> bytes(size);
    if (fread(bytes.data(), 1, size, input) != size) exit(2);
    return bytes;
}

cudaMemcpy3DParms whole(cudaArray_t array, size_t texel) {
    cudaMemcpy3DParms copy = {};
    cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array);
    copy.extent.height += !copy.extent.height;
    copy.extent.depth += !copy.extent.depth;
    copy.srcPtr = make_cudaPitchedPtr(nullptr, copy.extent.width * texel, copy.extent.width, copy.extent.height);
    copy.kind = cudaMemcpyDefault;
    return copy;
}

void fill(cudaArray_t array, size_t texel) {
    cudaMemcpy3DParms copy = whole(array, texel);
    auto texels = take(copy.srcPtr.pitch * copy.extent.height * copy.extent.depth);
    copy.srcPtr.ptr = texels.data();
    copy.dstArray = array;
    cudaMemcpy3D(&copy);
}

std::vector<char> contents(cudaArray_t array, size_t texel) {
    cudaMemcpy3DParms copy = whole(array, texel);
    std::vector<char> texels(copy.srcPtr.pitch * copy.extent.height * copy.extent.depth);
    std::swap(copy.srcPtr, copy.dstPtr);
    copy.dstPtr.ptr = texels.data();
    copy.srcArray = array;
    cudaMemcpy3D(&copy);
    return texels;
}

cudaResourceDesc resource_of(const Case& c, size_t texel) {
    auto bits = [&](int channel) { return channel < c.channels ? c.bits : 0; };
    auto format = cudaCreateChannelDesc(bits(0), bits(1), bits(2), bits(3), (cudaChannelFormatKind)c.kind);
    cudaExtent extent = make_cudaExtent(c.width, c.height, c.depth);
    cudaResourceDesc r = {(cudaResourceType)c.resource};
    size_t row = c.width * texel;
    if (r.resType == cudaResourceTypeArray) {
        cudaMalloc3DArray(&r.res.array.array, &format, extent, c.flags);
        fill(r.res.array.array, texel);
    } else if (r.resType == cudaResourceTypeMipmappedArray) {
        cudaMallocMipmappedArray(&r.res.mipmap.mipmap, &format, extent, c.levels, c.flags);
        for (int level = 0; level < c.levels; level++) {
            cudaArray_t array;
            cudaGetMipmappedArrayLevel(&array, r.res.mipmap.mipmap, level);
            fill(array, texel);
        }
    } else if (r.resType == cudaResourceTypeLinear) {
        r.res.linear = {nullptr, format, row};
        cudaMalloc(&r.res.linear.devPtr, row);
        cudaMemcpy(r.res.linear.devPtr, take(row).data(), row, cudaMemcpyHostToDevice);
    } else {
        auto& p = r.res.pitch2D = {nullptr, format, extent.width, extent.height};
        cudaMallocPitch(&p.devPtr, &p.pitchInBytes, row, c.height);
        cudaMemcpy2D(p.devPtr, p.pitchInBytes, take(row * c.height).data(), row, row, c.height, cudaMemcpyDefault);
    }
    return r;
}

int main(int, char** words) {
    input = fopen(words[1], "rb");
    output = fopen(words[2], "wb");
    for (Case c; fread(&c, sizeof c, 1, input);) {
        size_t texel = c.bits / 8 * c.channels, bytes = 16 * c.count;
        cudaResourceDesc resource = resource_of(c, texel);
        char *at, *out;
        cudaMalloc(&at, bytes);
        cudaMalloc(&out, bytes);
        cudaMemcpy(at, take(bytes).data(), bytes, cudaMemcpyHostToDevice);
        unsigned long long object;
        if (c.use == SURFACE && !cudaCreateSurfaceObject(&object, &resource)) {
            auto kernel = c.access ? by_access[c.access] : by_geometry[c.geometry];
            kernel<<<1, 1>>>(object, (int4*)at, (uint4*)out, c.count, c.boundary, c.writes);
        } else if (c.use != SURFACE && !cudaCreateTextureObject(&object, &resource, &c.sampling, nullptr)) {
            samplers[c.use]<<<1, 64>>>(object, (float4*)at, (float4*)out, c.count);
        }
        std::vector<char> answer(bytes);
        cudaMemcpy(answer.data(), out, bytes, cudaMemcpyDeviceToHost);
        if (c.writes) answer = contents(resource.res.array.array, texel);
        int status = cudaGetLastError(), heading[] = {status, status ? 0 : (int)answer.size()};
        fwrite(heading, sizeof heading, 1, output);
        fwrite(answer.data(), 1, heading[1], output);
    }
    return fclose(output);
}
