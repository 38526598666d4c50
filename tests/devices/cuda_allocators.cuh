// CUDA's other allocators, each in a function of its own. They need a real GPU.
#include <cuda.h>

#define DRIVER(name) driver_function<decltype(&name)>(#name)

template <typename Function>
static Function driver_function(const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

KEEP void from_pool() {
  void* blocks[2];
  for (void*& block : blocks) CHECK(cudaMallocAsync(&block, 3 * MIB, nullptr) == 0);
  CHECK(cudaMemcpyAsync(blocks[0], blocks[1], 3 * MIB, cudaMemcpyDefault) == 0);
  CHECK(cudaFreeAsync(blocks[1], nullptr) == 0 && cudaDeviceSynchronize() == 0);
}

KEEP void from_host_pool() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeHostNuma;
  cudaMemPool_t pool = nullptr;
  void* block = nullptr;
  CHECK(cudaMemPoolCreate(&pool, &properties) == 0 && cudaMallocFromPoolAsync(&block, 5 * MIB, pool, nullptr) == 0);
}

KEEP void in_rows() {
  void* block = nullptr;
  size_t pitch = 0;
  CHECK(cudaMallocPitch(&block, &pitch, 1000, 100) == 0 && pitch == 1024);
  CHECK(cudaMemcpy2D(block, pitch, staging, 1000, 1000, 100, cudaMemcpyHostToDevice) == 0);
}

KEEP void as_array() {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float2>();
  CHECK(cudaMallocArray(&array, &format, 256, 128) == 0);
}

KEEP void registered() {
  void* block = escape(aligned_alloc(4096, 4 * MIB));
  CHECK(cudaHostRegister(block, 2 * MIB, 0) == 0);
}

// Two pieces side by side, each kept alive by its mapping alone. One is then unmapped.
KEEP void mapped_by_hand() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUdeviceptr start = 0;
  CHECK(DRIVER(cuMemAddressReserve)(&start, 4 * MIB, 0, 0, 0) == 0);
  for (long piece = 0; piece < 2; ++piece) {
    CUmemGenericAllocationHandle handle = 0;
    CHECK(DRIVER(cuMemCreate)(&handle, 2 * MIB, &properties, 0) == 0);
    CHECK(DRIVER(cuMemMap)(start + piece * 2 * MIB, 2 * MIB, 0, handle, 0) == 0 && DRIVER(cuMemRelease)(handle) == 0);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(DRIVER(cuMemSetAccess)(start, 4 * MIB, &access, 1) == 0);
  CHECK(cudaMemcpy(reinterpret_cast<void*>(start + 2 * MIB - 100), staging, 200, cudaMemcpyHostToDevice) == 0);
  CHECK(cudaDeviceSynchronize() == 0 && DRIVER(cuMemUnmap)(start, 2 * MIB) == 0);
}

KEEP void in_graph() {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaMemAllocNodeParams wanted{};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location.type = cudaMemLocationTypeDevice;
  wanted.bytesize = 6 * MIB;
  CHECK(cudaGraphCreate(&graph, 0) == 0 && cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted) == 0);
}

#if CUDART_VERSION >= 13000
KEEP void as_node() {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNodeParams wanted{cudaGraphNodeTypeMemAlloc};
  wanted.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.alloc.poolProps.location.type = cudaMemLocationTypeDevice;
  wanted.alloc.bytesize = 7 * MIB;
  CHECK(cudaGraphCreate(&graph, 0) == 0 && cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &wanted) == 0);
}

KEEP void in_batch() {
  char* block = nullptr;
  cudaStream_t stream = nullptr;
  CHECK(cudaMalloc(&block, MIB) == 0 && cudaStreamCreate(&stream) == 0);
  void* const to[] = {block, block + 4096};
  const void* const from[] = {staging, staging + 4096};
  const size_t sizes[] = {30, 80};
  cudaMemcpyAttributes order{cudaMemcpySrcAccessOrderStream};
  size_t first = 0;
  CHECK(cudaMemcpyBatchAsync(to, from, sizes, 2, &order, &first, 1, stream) == 0 && cudaStreamSynchronize(stream) == 0);
}
#endif

__device__ char global[4096];

static void every_call(char** /*arguments*/) {
  CHECK(open_device(0) && cudaMemcpyToSymbol(global, staging, sizeof global) == 0);
  for (const auto use : {from_pool, from_host_pool, in_rows, as_array, registered, mapped_by_hand, in_graph}) use();
#if CUDART_VERSION >= 13000
  as_node();
  in_batch();
  puts("CUDA 13");
#endif
}
