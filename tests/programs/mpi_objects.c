// Makes ten of each kind of MPI object, and frees all but three. Usage: mpi_objects [pcontrol | requests]
#include <mpi.h>

#include "scenario.h"

enum { kMade = 10, kKept = 3 };

static void add(void* in, void* out, int* length, MPI_Datatype* type) { (void)in, (void)out, (void)length, (void)type; }

KEEP void make_each(int frees) {
  static int zero;
  static char memory[64];
  MPI_Comm comm;
  MPI_Group world, group;
  MPI_Datatype type;
  MPI_Request request;
  MPI_Win window;
  MPI_Info info;
  MPI_Op op;
  MPI_File file;
  void* bytes = NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &zero, &group);
  MPI_Group_free(&world);
  MPI_Type_contiguous(3, MPI_INT, &type);
  MPI_Recv_init(&zero, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Info_create(&info);
  MPI_Op_create(add, 1, &op);
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_Alloc_mem(1000, MPI_INFO_NULL, &bytes);
  if (!frees) return;
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Type_free(&type);
  MPI_Request_free(&request);
  MPI_Win_free(&window);
  MPI_Info_free(&info);
  MPI_Op_free(&op);
  MPI_File_close(&file);
  MPI_Free_mem(bytes);
}

// Each way of completing requests, with more of them at once than fit a small buffer.
KEEP void complete_requests(void) {
  enum { kCount = 300 };
  static int inbox[kCount], indexes[kCount];
  static MPI_Request requests[kCount];
  for (int way = 0; way < 600; ++way) {
    int done = 0, flag = 0, count = 0;
    for (int i = 0; i < kCount; ++i) MPI_Irecv(&inbox[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < kCount; ++i) MPI_Send(&way, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    if (way % 6 == 0) MPI_Waitall(kCount, requests, MPI_STATUSES_IGNORE);
    while (way % 6 == 1 && !flag) MPI_Testall(kCount, requests, &flag, MPI_STATUSES_IGNORE);
    for (; way % 6 == 2 && done < kCount; ++done) MPI_Waitany(kCount, requests, &count, MPI_STATUS_IGNORE);
    for (; way % 6 == 3 && done < kCount; done += count)
      MPI_Waitsome(kCount, requests, &count, indexes, MPI_STATUSES_IGNORE);
    for (; way % 6 == 4 && done < kCount; done += flag) MPI_Test(&requests[done], &flag, MPI_STATUS_IGNORE);
    for (; way % 6 == 5 && done < kCount; ++done) MPI_Wait(&requests[done], MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const char* scenario = argc > 1 ? argv[1] : "";
  if (is(scenario, "requests")) complete_requests();
  for (int i = 0; i < kMade && !is(scenario, "requests"); ++i) {
    if (is(scenario, "pcontrol")) MPI_Pcontrol(i % 2);
    make_each(i >= kKept);
  }
  return MPI_Finalize();
}
