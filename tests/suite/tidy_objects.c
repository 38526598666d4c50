// Communicators, datatypes and requests are made and freed at each step.
#include "suite.h"

static void run_step(int step) {
  MPI_Comm self;
  MPI_Datatype pair;
  MPI_Request requests[2];
  int sent[2] = {step, step};
  int received[2];
  MPI_Comm_dup(MPI_COMM_SELF, &self);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Irecv(received, 1, pair, 0, 0, self, &requests[0]);
  MPI_Issend(sent, 1, pair, 0, 0, self, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Type_free(&pair);
  MPI_Comm_free(&self);
}
