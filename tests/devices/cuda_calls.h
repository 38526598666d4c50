// The other calls of CUDA's driver, for its stand-in. cuda_allocators.cuh has those for a real GPU.
#include "expected.h"

static void virtual_memory() {
  CUmemAllocationProp properties{};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle{};
  constexpr CUdeviceptr kStart = 0x4000'0000'0000;
  KEEPS(device, 2 * MIB, cuMemCreate(&handle, 2 * MIB, &properties, 0));
  CHECK(cuMemMap(kStart, 2 * MIB, 0, handle, 0) == 0 && cuMemRelease(handle) == 0);
  properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  LENDS(pinned, 4 * MIB, cuMemCreate(&handle, 4 * MIB, &properties, 0));
  CHECK(cuMemRelease(handle) == 0);
}

static void copies(CUdeviceptr block) {
  const CUDA_ARRAY_DESCRIPTOR flat_shape{100, 10, CU_AD_FORMAT_HALF, 4};
  CUDA_ARRAY3D_DESCRIPTOR deep_shape{8, 4, 2, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
  CUarray array{};
  CHECK(cuArray3DCreate(&array, &deep_shape) == 0);
  deep_shape.Flags = 0;
  KEEPS(device, 256, cuArray3DCreate(&array, &deep_shape));
  KEEPS(device, 8000, cuArrayCreate(&array, &flat_shape));
  OVERRUNS(device_to_device, 4177, 1, cuMemcpyDtoA(array, 8, block, 4177));
  OVERRUNS(device_to_device, 4178, 2, cuMemcpyAtoD(block, array, 8, 4178));
  COPIES(device_to_device, 17, cuMemcpyAtoA(array, 8, array, 64, 17));

  const CUDA_MEMCPY2D flat{
      0, 0, CU_MEMORYTYPE_HOST, staging, {}, {}, 160, 10, 1, CU_MEMORYTYPE_DEVICE, {}, block, {}, 1200, 160, 4};
  OVERRUNS(host_to_device, 640, 794, cuMemcpy2D(&flat));
  CUDA_MEMCPY3D deep{10, 1, 1, 0, CU_MEMORYTYPE_UNIFIED, {}, block, {}, {}, 100, 20, 0, 0, 0, 0, CU_MEMORYTYPE_ARRAY};
  deep.WidthInBytes = 50;
  deep.Height = deep.Depth = 2;
  OVERRUNS(device_to_device, 200, 84, cuMemcpy3D(&deep));
#if CUDA_VERSION >= 13000
  const auto host = reinterpret_cast<CUdeviceptr>(staging);
  CUdeviceptr to[] = {block, host, block + 4100};
  CUdeviceptr from[] = {host, block, host};
  size_t sizes[] = {30, 7, 80};
  OVERRUNS(host_to_device, 110, 4, cuMemcpyBatchAsync(to, from, sizes, 3, {}, {}, 0, {})), COPIES(device_to_host, 7, 0);
  CUDA_MEMCPY3D_BATCH_OP boxes[2]{};
  for (CUDA_MEMCPY3D_BATCH_OP& each : boxes) {
    each.src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
    each.src.op.array.array = array;
    each.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    each.dst.op.ptr = {block, 150};
    each.extent = {20, &each == boxes ? 2U : 5U, 1};
  }
  OVERRUNS(device_to_device, 1120, 784, cuMemcpy3DBatchAsync(2, boxes, 0, nullptr));
#endif
}

static void graphs() {
#if CUDA_VERSION >= 13000
  CUgraphNode node{};
  CUgraphNodeParams wanted{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  wanted.alloc.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  wanted.alloc.bytesize = 7 * MIB;
  KEEPS(device, 7 * MIB, cuGraphAddNode(&node, nullptr, nullptr, nullptr, 0, &wanted));
  LENDS(device, 7 * MIB, cuGraphAddNode(&node, nullptr, nullptr, nullptr, 0, &wanted));
  CUgraphNodeParams release{CU_GRAPH_NODE_TYPE_MEM_FREE};
  release.free.dptr = wanted.alloc.dptr;
  CHECK(cuGraphAddNode(&node, nullptr, nullptr, nullptr, 0, &release) == 0);
#endif
}

static void every_call(char** /*arguments*/) {
  CUdeviceptr block{};
  CHECK(open_device(0));
  KEEPS(device, 4176, cuMemAlloc(&block, 4176));
  copies(block);
  virtual_memory();
  graphs();
  // Another process's memory comes to lie where a block was freed.
  LENDS(device, 512, cuMemAlloc(&block, 512));
  auto exported = handle_of<CUmemPoolPtrExportData>(block);
  CHECK(cuMemFree(block) == 0 && cuMemPoolImportPointer(&block, nullptr, &exported) == 0);
  COPIES(host_to_device, 1024, cuMemcpyHtoD(block, staging, 1024));
}
