// Level Zero's other calls.
#include "expected.h"

#define IN_LIST(name, ...) zeCommandListAppend##name(commands, __VA_ARGS__, nullptr, 0, nullptr)

static void virtual_memory() {
  ze_physical_mem_desc_t shape{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, 0, 2 * MIB};
  ze_physical_mem_handle_t handle{};
  char* const start = reinterpret_cast<char*>(0x4000'0000'0000);
  KEEPS(device, 2 * MIB, zePhysicalMemCreate(context, device, &shape, &handle));
  CHECK(zeVirtualMemMap(context, start, 2 * MIB, handle, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE) == 0);
  LENDS(device, 2 * MIB, zePhysicalMemCreate(context, device, &shape, &handle));
  CHECK(zeVirtualMemMap(context, start + 2 * MIB, 2 * MIB, handle, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE) == 0);
  COPIES(host_to_device, 200, IN_LIST(MemoryCopy, start + 2 * MIB - 100, staging, 200));
  CHECK(zeVirtualMemUnmap(context, start + 2 * MIB, 2 * MIB) == 0 && zePhysicalMemDestroy(context, handle) == 0);
}

static void images(void* block) {
  const ze_image_desc_t shape{ZE_STRUCTURE_TYPE_IMAGE_DESC,   nullptr, 0, ZE_IMAGE_TYPE_2D,
                              {ZE_IMAGE_FORMAT_LAYOUT_32_32}, 100,     20};
  const ze_image_region_t part{1, 1, 0, 10, 5, 1};
  ze_image_handle_t image{};
  LENDS(device, 16000, zeImageCreate(context, device, &shape, &image));
  COPIES(host_to_device, 400, IN_LIST(ImageCopyFromMemory, image, staging, &part));
  OVERRUNS(device_to_device, 16000, 16000 - 4176, IN_LIST(ImageCopyToMemory, block, image, nullptr));
  COPIES(device_to_device, 16000, IN_LIST(ImageCopy, image, image));
  COPIES(device_to_device, 400, IN_LIST(ImageCopyRegion, image, image, &part, &part));
  CHECK(zeImageDestroy(image) == 0);
}

static void every_call(char** /*arguments*/) {
  void* block = nullptr;
  CHECK(open_device(0));
  KEEPS(device, 4176, zeMemAllocDevice(context, &kOnDevice, 4176, 8, device, &block));
  const ze_copy_region_t regions[] = {{10, 1, 0, 160, 4, 0}, {0, 0, 0, 160, 4, 0}};
  OVERRUNS(host_to_device, 640, 794, IN_LIST(MemoryCopyRegion, block, regions, 1200, 0, staging, regions + 1, 160, 0));
  COPIES(device_to_device, 31, IN_LIST(MemoryCopyFromContext, block, context, block, 31));
  images(block);
  virtual_memory();

  const ze_external_memory_import_fd_t file{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD};
  const ze_device_mem_alloc_desc_t imported{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &file};
  CHECK(zeMemAllocDevice(context, &imported, MIB, 8, device, &block) == 0);
  // Another process's memory comes to lie where a block was freed.
  const ze_memory_free_ext_desc_t how{ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC};
  LENDS(device, 512, zeMemAllocDevice(context, &kOnDevice, 512, 8, device, &block));
  CHECK(zeMemFreeExt(context, &how, block) == 0);
  CHECK(zeMemOpenIpcHandle(context, device, handle_of<ze_ipc_mem_handle_t>(block), 0, &block) == 0);
  COPIES(unknown, 1024, IN_LIST(MemoryCopy, block, staging, 1024));
}
