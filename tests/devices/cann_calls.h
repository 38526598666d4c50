// CANN's other calls.
#include "expected.h"

static void every_call(char** /*arguments*/) {
  void* block = nullptr;
  CHECK(open_device(0));
  KEEPS(device, 4176, aclrtMalloc(&block, 4176, ACL_MEM_MALLOC_HUGE_FIRST));
  void* to[] = {block, static_cast<char*>(block) + 4100};
  void* from[] = {staging, staging};
  size_t rooms[] = {4000, 4000};
  size_t sizes[] = {30, 80};
  size_t failed = 0;
  COPIES(host_to_device, 30, aclrtMemcpyBatch(to, rooms, from, sizes, 1, nullptr, nullptr, 0, &failed));
  OVERRUNS(device_to_host, 110, 4, aclrtMemcpyBatchAsyncV2(from, rooms, to, sizes, 2, nullptr, nullptr, 0, nullptr));
  COPIES(host_to_device, 23, aclrtMemcpyToSymbol(staging, staging, 23, 8, ACL_MEMCPY_HOST_TO_DEVICE));
  COPIES(device_to_host, 24, aclrtMemcpyFromSymbol(staging, 4000, staging, 24, 8, ACL_MEMCPY_DEVICE_TO_HOST));
}
