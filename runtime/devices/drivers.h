// The back ends, as the code that binds them sees them. A build may have left out CUDA's and OpenCL's.
#pragma once

namespace memtrace::runtime::devices {

// Each may be called again, after another of its driver's libraries has been loaded.
void bind_ascend();
void bind_cuda();
void bind_hip();
void bind_hsa();  // as a part of HIP
void bind_level_zero();
void bind_opencl();

void unbind_ascend();
void unbind_cuda();
void unbind_hip();
void unbind_hsa();
void unbind_level_zero();
void unbind_opencl();

// For a program that has started CUDA already. These take the driver's locks, which any thread of its may hold.
void subscribe_to_cuda();
void unsubscribe_from_cuda();

}  // namespace memtrace::runtime::devices
