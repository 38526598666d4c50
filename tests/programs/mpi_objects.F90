! Makes ten each of three kinds of MPI object, and frees all but three. Built for mpif.h, mpi or mpi_f08.
#if defined(USE_F08)
#define HANDLE(name) type(name)
#else
#define HANDLE(name) integer
#endif
program objects
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MODULE)
  use mpi
#endif
  implicit none
#if defined(USE_HEADER)
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Datatype) :: triple
  HANDLE(MPI_Request) :: request
  integer :: error, i, inbox(1)
  call MPI_Init(error)
  do i = 1, 10
    call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, comm, error)
    call MPI_Type_contiguous(3, MPI_INTEGER, triple, error)
    call MPI_Recv_init(inbox, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, request, error)
    if (i <= 3) cycle
    call MPI_Comm_free(comm, error)
    call MPI_Type_free(triple, error)
    call MPI_Request_free(request, error)
  end do
  call MPI_Finalize(error)
end program
