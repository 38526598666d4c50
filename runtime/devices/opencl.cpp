// OpenCL. A buffer is a handle, whose end is told by its destructor callback, so references need no counting.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include <cstdio>

#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
#include "runtime/devices/hooked.h"

namespace memtrace::runtime::devices {
namespace {

constexpr cl_uint kNvidia = 0x10de;
constexpr cl_uint kAmd = 0x1002;
constexpr cl_device_info kPciBusInfo = 0x410f;  // of cl_khr_pci_bus_info, which older headers lack

struct {
  decltype(&clGetContextInfo) context_info;
  decltype(&clGetDeviceInfo) device_info;
  decltype(&clGetMemObjectInfo) object_info;
  decltype(&clSetMemObjectDestructorCallback) on_destruction;
} cl;

// A context of several devices goes by its first.
std::optional<Word> device_of(const Effect& effect) {
  std::array<Word, 64> devices{};
  if (effect.owner == 0 ||
      cl.context_info(as<_cl_context>(effect.owner), CL_CONTEXT_DEVICES, sizeof devices, devices.data(), nullptr) != 0)
    return std::nullopt;
  return devices[0];
}

void follow(Effect& effect, const Word* /*arguments*/) {
  auto* const object = as<_cl_mem>(effect.block.value);
  cl_mem parent = nullptr;
  cl.object_info(object, CL_MEM_SIZE, sizeof effect.size, &effect.size, nullptr);
  cl.object_info(object, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(void*), &parent, nullptr);
  if (parent != nullptr) effect.tenure = Tenure::view;
  const auto forget = [](cl_mem gone, void*) { record_device_release({reinterpret_cast<Word>(gone), true}); };
  if (cl.on_destruction(object, forget, nullptr) != 0) effect.what = Effect::imports;
}

// kSize is 0 for an image, whose size is known only afterwards.
template <int kFlags, int kSize, std::uint8_t kStatus>
Effect creates(const Word* arguments) {
  return {.what = Effect::allocates,
          .kind = (arguments[kFlags] & CL_MEM_ALLOC_HOST_PTR) != 0 ? MemoryKind::pinned : MemoryKind::device,
          .block = {0, true},
          .size = kSize == 0 ? 0 : arguments[kSize],
          .owner = arguments[0],
          .returns_block = true,
          .status_argument = kStatus,
          .settle = follow};
}

Effect creates_part(const Word* arguments) {
  Effect effect = creates<1, 0, 4>(arguments);
  effect.owner = 0;
  return effect;
}

template <std::uint8_t kStatus>
Effect shares(const Word* /*arguments*/) {
  return {.what = Effect::imports, .block = {0, true}, .returns_block = true, .status_argument = kStatus};
}

Effect allocates_shared(const Word* arguments) {
  return {.what = Effect::allocates,
          .kind = MemoryKind::managed,
          .size = arguments[2],
          .owner = arguments[0],
          .returns_block = true};
}

// (queue, count, pointers, the program's own function to free them)
Effect frees_in_queue(const Word* arguments) {
  const auto count = arguments[2] == 0 || arguments[3] != 0 ? 0 : static_cast<cl_uint>(arguments[1]);
  for (const Word block : std::span(as<const Word>(arguments[2]), count)) record_device_release({block});
  return {};
}

Effect turned(Effect effect) {
  std::swap(effect.to, effect.from);
  return effect;
}

// (queue, buffer, blocking, offset, size, host)
Effect writes(const Word* arguments) {
  return copy_of(arguments[4], {arguments[1], Reach::handle, 0, arguments[3]}, {arguments[5], Reach::host});
}

// `pitches` are those of a row and a slice, each 0 if it is packed.
Reach place_box(Word address, Reach::Side side, Word corner, const Box& box, const Word* pitches) {
  const Word row = pitches[0] != 0 ? pitches[0] : box.width;
  const Word slice = pitches[1] != 0 ? pitches[1] : box.height * row;
  const auto* at = as<const Word>(corner);
  return box.at({address, side}, {at[0], at[1], at[2]}, row, slice);
}

// (queue, first, second or blocking, two corners, region, four pitches, host)
template <int kSecond, Reach::Side kSecondSide>
Effect copies_box(const Word* arguments) {
  if (arguments[3] == 0 || arguments[4] == 0 || arguments[5] == 0) return {};
  const auto* region = as<const Word>(arguments[5]);
  const Box box{region[0], region[1], region[2]};
  return {.what = Effect::copies,
          .size = box.bytes(),
          .to = place_box(arguments[kSecond], kSecondSide, arguments[4], box, &arguments[8]),
          .from = place_box(arguments[1], Reach::handle, arguments[3], box, &arguments[6])};
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"clCreateBuffer", creates<1, 2, 4>},
    {"clCreateBufferWithProperties", creates<2, 3, 5>},
    {"clCreateImage", creates<1, 0, 5>},
    {"clCreateImageWithProperties", creates<2, 0, 6>},
    {"clCreateImage2D", creates<1, 0, 7>},
    {"clCreateImage3D", creates<1, 0, 9>},
    {"clCreatePipe", creates<1, 0, 5>},
    {"clCreateSubBuffer", creates_part},
    {"clCreateFromGLBuffer", shares<3>},
    {"clSVMAlloc", allocates_shared},
    {"clSVMFree", releases<false, 1>},
    {"clEnqueueSVMFree", frees_in_queue},
    {"clEnqueueWriteBuffer", writes},
    {"clEnqueueReadBuffer", [](const Word* arguments) { return turned(writes(arguments)); }},
    {"clEnqueueCopyBuffer",
     [](const Word* arguments) {
       return copy_of(arguments[5], {arguments[2], Reach::handle, 0, arguments[4]},
                      {arguments[1], Reach::handle, 0, arguments[3]});
     }},
    {"clEnqueueReadBufferRect", copies_box<10, Reach::host>},
    {"clEnqueueWriteBufferRect", [](const Word* arguments) { return turned(copies_box<10, Reach::host>(arguments)); }},
    {"clEnqueueCopyBufferRect", copies_box<2, Reach::handle>},
    {"clEnqueueSVMMemcpy", [](const Word* arguments) { return copy_of(arguments[4], {arguments[2]}, {arguments[3]}); }},
    {"clEnqueueMapBuffer",
     [](const Word* arguments) {
       return Effect{.to = {arguments[1], Reach::handle, arguments[5], arguments[4]}, .status_argument = 9};
     }},
    {"clEnqueueReadImage", waits},
    {"clEnqueueWriteImage", waits},
    {"clFinish", waits},
    {"clWaitForEvents", waits},
});

void describe(Word number, layout::Device& device) {
  const auto ask = [number](cl_device_info what, auto& answer) {
    return cl.device_info(as<_cl_device_id>(number), what, sizeof answer, &answer, nullptr) == 0;
  };
  std::array<char, 512> name{};
  ask(CL_DEVICE_NAME, name);
  std::snprintf(device.name.data(), device.name.size(), "%.79s", name.data());
  ask(CL_DEVICE_GLOBAL_MEM_SIZE, device.total);
  if (std::array<cl_uint, 4> bus{}; ask(kPciBusInfo, bus)) {
    std::snprintf(device.id.data(), device.id.size(), "%04x:%02x:%02x.%x", bus[0], bus[1], bus[2], bus[3]);
  } else {
    std::snprintf(device.id.data(), device.id.size(), "%.78s", name[0] != '\0' ? name.data() : "opencl");
  }
  if (cl_uint vendor = 0;
      ask(CL_DEVICE_VENDOR_ID, vendor) && (vendor == kNvidia || vendor == kAmd) && device.id[4] == ':')
    note_driver(vendor == kNvidia ? layout::Driver::cuda : layout::Driver::hip);
}

// Some drivers allocate a buffer only at its first use, so a copy can be refused too.
bool is_out_of_memory(int status, const Effect& effect) {
  if (effect.what == Effect::releases) return false;  // clSVMFree has no status
  if (effect.what != Effect::allocates) return status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (effect.kind == MemoryKind::managed || status == CL_INVALID_BUFFER_SIZE) return effect.size != 0;
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

constexpr Backend kOpenCl{layout::Driver::opencl, is_out_of_memory, device_of, describe};

}  // namespace

void bind_opencl() {
  if (cl.on_destruction == nullptr) {
    look_up(cl.context_info, "clGetContextInfo");
    look_up(cl.device_info, "clGetDeviceInfo");
    look_up(cl.object_info, "clGetMemObjectInfo");
    look_up(cl.on_destruction, "clSetMemObjectDestructorCallback");
  }
  if (cl.context_info != nullptr && cl.device_info != nullptr && cl.object_info != nullptr &&
      cl.on_destruction != nullptr)
    Hooked<kOpenCl, kCalls>::bind();
}

void unbind_opencl() { Hooked<kOpenCl, kCalls>::unbind(); }

}  // namespace memtrace::runtime::devices
