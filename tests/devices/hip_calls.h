// HIP's and HSA's other calls, with the arguments and structures of whichever header this is built with.
#include <hsa/hsa_ext_amd.h>

#include "expected.h"

constexpr auto kIn = hipMemcpyHostToDevice;
constexpr auto kOut = hipMemcpyDeviceToHost;

static void virtual_memory() {
  hipMemAllocationProp properties{};
  properties.location.type = hipMemLocationTypeDevice;
  hipMemGenericAllocationHandle_t handle{};
  char* const start = reinterpret_cast<char*>(0x4000'0000'0000);
  KEEPS(device, 2 * MIB, hipMemCreate(&handle, 2 * MIB, &properties, 0));
  CHECK(hipMemMap(start, 2 * MIB, 0, handle, 0) == 0 && hipMemRelease(handle) == 0);
  LENDS(device, 4 * MIB, hipMemCreate(&handle, 4 * MIB, &properties, 0));
  CHECK(hipMemMap(start + 2 * MIB, 4 * MIB, 0, handle, 0) == 0 && hipMemRelease(handle) == 0);
  COPIES(host_to_device, 200, hipMemcpy(start + 2 * MIB - 100, staging, 200, hipMemcpyDefault));
  CHECK(hipMemUnmap(start + 2 * MIB, 4 * MIB) == 0);
  KEEPS(device, 6 * MIB, hipMemCreate(&handle, 6 * MIB, &properties, 0));
  CHECK(hipMemRetainAllocationHandle(&handle, start) == 0 && hipMemRelease(handle) == 0);
}

static void arrays(char* block) {
  hipChannelFormatDesc pair{32, 32, 0, 0, hipChannelFormatKindFloat};
  HIP_ARRAY_DESCRIPTOR flat{100, 10, HIP_AD_FORMAT_HALF, 4};
  HIP_ARRAY3D_DESCRIPTOR deep{8, 4, 2, HIP_AD_FORMAT_SIGNED_INT32, 1, 0};
  hipArray_t array{};
  hipMipmappedArray_t levels{};
  LENDS(device, 8000, hipArrayCreate(&array, &flat));
  CHECK(hipArrayDestroy(array) == 0);
  KEEPS(device, 256, hipArray3DCreate(&array, &deep));
  LENDS(device, 256 + 32, hipMipmappedArrayCreate(&levels, &deep, 2));
  CHECK(hipMipmappedArrayDestroy(levels) == 0);
  LENDS(device, 4096 + 512 + 64, hipMallocMipmappedArray(&levels, &pair, {8, 8, 8}, 3, 0));
  CHECK(hipFreeMipmappedArray(levels) == 0);
  LENDS(device, 16000, hipMallocArray(&array, &pair, 100, 20, 0));
  CHECK(hipFreeArray(array) == 0);
  KEEPS(device, 48000, hipMalloc3DArray(&array, &pair, {100, 20, 3}, 0));

  COPIES(host_to_device, 11, hipMemcpyHtoA(array, 8, staging, 11));
  COPIES(device_to_host, 12, hipMemcpyAtoH(staging, array, 8, 12));
  COPIES(host_to_device, 13, hipMemcpyToArray(array, 8, 1, staging, 13, kIn));
  COPIES(device_to_host, 14, hipMemcpyFromArray(staging, array, 8, 1, 14, kOut));
  OVERRUNS(device_to_device, 800, 784, hipMemcpy2DToArray(array, 8, 1, block, 1200, 80 * 2, 5, hipMemcpyDefault));
  OVERRUNS(device_to_device, 800, 784, hipMemcpy2DFromArray(block, 1200, array, 8, 1, 160, 5, hipMemcpyDefault));
  hipMemcpy3DParms copy{};
  copy.srcPtr = {staging, 800, 100, 20};
  copy.dstArray = array;
  copy.extent = {10, 20, 3};
  copy.kind = kIn;
  COPIES(host_to_device, 4800, hipMemcpy3D(&copy));
#if HIP_VERSION >= 60300000
  COPIES(device_to_device, 15, hipMemcpyDtoA(array, 8, block, 15));
  COPIES(device_to_device, 16, hipMemcpyAtoD(block, array, 8, 16));
  COPIES(device_to_device, 17, hipMemcpyAtoA(array, 8, array, 64, 17));
  COPIES(device_to_device, 72, hipMemcpy2DArrayToArray(array, 8, 1, array, 64, 2, 24, 3, hipMemcpyDefault));
#endif
}

static void copies(char* block) {
  COPIES(host_to_device, 21, hipMemcpy_spt(block, staging, 21, kIn));
  COPIES(device_to_host, 22, hipMemcpyAsync_spt(staging, block, 22, hipMemcpyDefault, nullptr));
  OVERRUNS(host_to_device, 800, 784, hipMemcpy2D_spt(block, 1200, staging, 160, 160, 5, kIn));
  COPIES(host_to_device, 23, hipMemcpyToSymbol(static_cast<void*>(staging), staging, 23, 8, kIn));
  OVERRUNS(device_to_device, 4177, 1, hipMemcpyFromSymbol_spt(block, staging, 4177, 8, hipMemcpyDefault));

  hip_Memcpy2D flat{0,   0, hipMemoryTypeHost, staging, {}, {}, 160, 10, 1, hipMemoryTypeDevice, {}, block, {}, 1200,
                    160, 4};
  OVERRUNS(host_to_device, 640, 794, hipMemcpyParam2D(&flat));
  HIP_MEMCPY3D deep{10, 1, 1, 0, hipMemoryTypeDevice, {}, block, {}, 100, 20, 0, 0, 0, 0, hipMemoryTypeHost, staging};
  deep.WidthInBytes = deep.dstPitch = 50;
  deep.Height = deep.dstHeight = deep.Depth = 2;
  OVERRUNS(device_to_host, 200, 84, hipDrvMemcpy3D(&deep));

  hipPitchedPtr box{};
  KEEPS(device, 256 * 20 * 3, hipMalloc3D(&box, {100, 20, 3}));
  hipMemcpy3DParms copy{{}, {}, {staging, 100, 100, 20}, {}, {200, 0, 0}, box, {100, 20, 3}, kIn};
  OVERRUNS(host_to_device, 6000, 44, hipMemcpy3D_spt(&copy));
#if HIP_VERSION >= 70100000
  hipMemcpy3DPeerParms peer{{}, {}, box, 0, {}, {200, 0, 0}, box, 1, {100, 20, 3}};
  OVERRUNS(device_to_device, 6000, 44, hipMemcpy3DPeer(&peer));
  void* to[] = {block, block + 4100};
  void* from[] = {staging, staging};
  size_t sizes[] = {30, 80};
  OVERRUNS(host_to_device, 110, 4, hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, nullptr, nullptr));
  hipMemcpy3DBatchOp boxes[2]{};
  for (hipMemcpy3DBatchOp& each : boxes) {
    each.src.type = each.dst.type = hipMemcpyOperandTypePointer;
    each.src.op.ptr.ptr = staging;
    each.dst.op.ptr = {block, 1200};
    each.extent = {160, &each == boxes ? 2U : 5U, 1};
  }
  OVERRUNS(host_to_device, 1120, 784, hipMemcpy3DBatchAsync(2, boxes, nullptr, 0, nullptr));
#endif
}

static void graphs() {
#if HIP_VERSION >= 60300000
  hipGraphNode_t node{};
  hipGraphNodeParams general{hipGraphNodeTypeMemAlloc};
  hipMemAllocNodeParams& wanted = general.alloc;
  wanted.poolProps.location.type = hipMemLocationTypeDevice;
  wanted.bytesize = 7 * MIB;
  KEEPS(device, 7 * MIB, hipGraphAddMemAllocNode(&node, nullptr, nullptr, 0, &wanted));
  LENDS(device, 7 * MIB, hipGraphAddNode(&node, nullptr, nullptr, 0, &general));
  CHECK(hipGraphAddMemFreeNode(&node, nullptr, nullptr, 0, wanted.dptr) == 0);
  LENDS(device, 7 * MIB, hipGraphAddMemAllocNode(&node, nullptr, nullptr, 0, &wanted));
  hipGraphNodeParams release{hipGraphNodeTypeMemFree};
  release.free.dptr = wanted.dptr;
  CHECK(hipGraphAddNode(&node, nullptr, nullptr, 0, &release) == 0);
#endif
}

// The handles are the stand-in's.
static void under_hip(char* block) {
  void* own = nullptr;
  hipStream_t stream{};
  CHECK(hipStreamCreate(&stream) == 0);  // HIP's own use of HSA has no line
  KEEPS(pinned, 8192, hsa_amd_memory_pool_allocate({11}, 8192, 0, &own));
  LENDS(device, 4096, hsa_amd_memory_pool_allocate({12}, 4096, 0, &own));
  OVERRUNS(host_to_device, 4100, 4, hsa_amd_memory_async_copy(own, {2}, staging, {1}, 4100, 0, nullptr, {}));
  const hsa_pitched_ptr_t to{block, 1200, 0};
  const hsa_pitched_ptr_t from{staging, 160, 0};
  const hsa_dim3_t sides[] = {{10, 1, 0}, {}, {160, 4, 1}};
  OVERRUNS(
      host_to_device, 640, 794,
      hsa_amd_memory_async_copy_rect(&to, sides, &from, sides + 1, sides + 2, {2}, hsaHostToDevice, 0, nullptr, {}));
  CHECK(hsa_amd_memory_pool_free(own) == 0);
}

static void every_call(char** /*arguments*/) {
  void* block = nullptr;
  CHECK(open_device(0));
  KEEPS(device, 4176, hipMalloc(&block, 4176));
  for (const auto use : {arrays, copies, under_hip}) use(static_cast<char*>(block));
  virtual_memory();
  graphs();
  // Another process's memory comes to lie where a block was freed.
  LENDS(device, 512, hipMalloc(&block, 512));
  CHECK(hipFree(block) == 0 && hipIpcOpenMemHandle(&block, handle_of<hipIpcMemHandle_t>(block), 0) == 0);
  COPIES(host_to_device, 1024, hipMemcpy(block, staging, 1024, kIn));
}
