// Never calls MPI_Init. Makes ten each of some objects that came with MPI 4, and frees all but three.
#include <mpi.h>

#include "scenario.h"

KEEP void make_each(MPI_Session session, int frees) {
  static int number;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Request barrier, receive;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  MPI_Type_contiguous(3, MPI_INT, &type);
  MPI_Barrier_init(comm, MPI_INFO_NULL, &barrier);
  MPI_Recv_init(&number, 1, MPI_INT, 0, 0, comm, &receive);
  MPI_Request_free(&barrier);
  MPI_Request_free(&receive);
  if (!frees) return;
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
}

int main(void) {
  MPI_Session session;
  CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session) == MPI_SUCCESS);
  for (int i = 0; i < 10; ++i) make_each(session, i >= 3);
  return MPI_Session_finalize(&session);
}
