// CANN's own headers where a test is given them, and otherwise the few declarations that the tests use.
#pragma once

#if __has_include(<acl/acl_rt.h>)
#include <acl/acl_rt.h>
#include <dcmi_interface_api.h>
#else
#include <cstddef>
#include <cstdint>

using aclError = int;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST };
enum aclrtMemAttr { ACL_HBM_MEM = 1 };
struct aclrtMemUsageInfo {
  char name[32];
  uint64_t curMemSize;
  uint64_t memPeakSize;
  size_t reserved[8];
};
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
struct aclrtMemcpyBatchAttr;
struct aclrtPtrAttributes;
struct dcmi_hbm_info {
  unsigned long long memory_size;
  unsigned freq;
  unsigned long long memory_usage;
  int temp;
  unsigned bandwidth;
};
struct dcmi_proc_mem_info {
  int proc_id;
  unsigned long proc_mem_usage;
};

extern "C" {
aclError aclrtSetDevice(int32_t deviceId);
aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtMemAllocManaged(void** ptr, uint64_t size, uint32_t flag);
aclError aclrtMallocHost(void** hostPtr, size_t size);
aclError aclrtFree(void* devPtr);
aclError aclrtResetDeviceForce(int32_t deviceId);
aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind);
aclError aclrtMemcpyToSymbol(const void* symbol, const void* src, size_t count, size_t offset, aclrtMemcpyKind kind);
aclError aclrtMemcpyFromSymbol(void* dst, size_t dstMax, const void* symbol, size_t count, size_t offset,
                               aclrtMemcpyKind kind);
aclError aclrtMemcpyBatch(void** dsts, size_t* destMaxs, void** srcs, size_t* sizes, size_t numBatches,
                          aclrtMemcpyBatchAttr* attrs, size_t* attrsIndexes, size_t numAttrs, size_t* failIndex);
aclError aclrtMemcpyBatchAsyncV2(void** dsts, size_t* destMaxs, void** srcs, size_t* sizes, size_t numBatches,
                                 aclrtMemcpyBatchAttr* attrs, size_t* attrsIndexes, size_t numAttrs, void* stream);
aclError aclrtGetLastError(aclrtLastErrLevel level);
}
#endif
