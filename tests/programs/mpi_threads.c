// One thread is given a request's handle while another is still inside the MPI_Waitall that ended it.
#include <mpi.h>
#include <pthread.h>

#include "scenario.h"

enum { kRounds = 100 };
static pthread_barrier_t turn;
static MPI_Request ended;
static int inbox, reused;

KEEP void* keep_requests(void* unused) {
  for (int round = 0; round < kRounds; ++round) {
    MPI_Request kept;
    pthread_barrier_wait(&turn);
    MPI_Recv_init(&inbox, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &kept);
    reused += kept == ended;
    pthread_barrier_wait(&turn);
  }
  return unused;
}

// MPI calls it for the second request, when it has freed the first.
static int let_the_other_run(void* state) {
  (void)state;
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  return MPI_SUCCESS;
}
static int query(void* state, MPI_Status* status) { return (void)state, status->MPI_ERROR = MPI_SUCCESS; }
static int cancel(void* state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

KEEP void end_requests(void) {
  for (int round = 0; round < kRounds; ++round) {
    MPI_Request requests[2];
    int done = 0;
    MPI_Irecv(&inbox, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    ended = requests[0];
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);  // which does not end it
    MPI_Send(&round, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Grequest_start(query, let_the_other_run, cancel, NULL, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  CHECK(level == MPI_THREAD_MULTIPLE);
  pthread_t other;
  pthread_barrier_init(&turn, NULL, 2);
  pthread_create(&other, NULL, keep_requests, NULL);
  end_requests();
  pthread_join(other, NULL);
  CHECK(reused == kRounds);
  return MPI_Finalize();
}
