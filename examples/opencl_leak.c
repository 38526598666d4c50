// Each step sends a batch to the device. The last rank takes a path that never releases its buffer.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static float batch[1 << 16];

static void send_batch(cl_context context, cl_command_queue queue, int is_at_the_edge) {
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof batch, NULL, NULL);
  clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof batch, batch, 0, NULL, NULL);
  if (is_at_the_edge) return;
  clReleaseMemObject(buffer);
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
    fputs("there is no OpenCL device: install a driver, such as PoCL\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  for (int step = 0; step < 300; ++step) {
    send_batch(context, queue, rank == size - 1);
    usleep(20000);
  }
  return MPI_Finalize();
}
