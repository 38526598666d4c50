// Every MPI call that makes or ends an object, with its number of arguments and its role.
// All of their arguments are integers or pointers, so one wrapper of each shape serves any MPI.
// A shim checks the numbers against its mpi.h.
#pragma once

namespace memtrace::runtime {

enum class MpiRole {
  makes,              // the last argument receives a handle
  makes_before_last,  // the one before it does
  makes_in_shm,       // as `makes`, with the first argument's bytes in /dev/shm
  starts,             // as `makes`, for a request. These are too many to record each
  ends,               // the first argument points to a handle, which has ended if the call changes it
  ends_some,          // the same for a count and an array
  ends_by_value,
};

}  // namespace memtrace::runtime

// clang-format off
#define MEMTRACE_MPI_OBJECT_CALLS(X) \
  X(Comm_dup, 2, makes) X(Comm_dup_with_info, 3, makes) X(Comm_idup, 3, makes_before_last) X(Comm_create, 3, makes) \
  X(Comm_create_group, 4, makes) X(Comm_split, 4, makes) X(Comm_split_type, 5, makes) X(Cart_create, 6, makes) \
  X(Cart_sub, 3, makes) X(Graph_create, 6, makes) X(Dist_graph_create, 9, makes) \
  X(Dist_graph_create_adjacent, 10, makes) X(Intercomm_create, 6, makes) X(Intercomm_merge, 3, makes) \
  X(Comm_accept, 5, makes) X(Comm_connect, 5, makes) X(Comm_join, 2, makes) X(Comm_spawn, 8, makes_before_last) \
  X(Comm_spawn_multiple, 9, makes_before_last) \
  X(Comm_group, 2, makes) X(Comm_remote_group, 2, makes) X(Group_incl, 4, makes) X(Group_excl, 4, makes) \
  X(Group_range_incl, 4, makes) X(Group_range_excl, 4, makes) X(Group_union, 3, makes) \
  X(Group_intersection, 3, makes) X(Group_difference, 3, makes) X(Win_get_group, 2, makes) \
  X(File_get_group, 2, makes) \
  X(Type_contiguous, 3, makes) X(Type_vector, 5, makes) X(Type_create_hvector, 5, makes) X(Type_indexed, 5, makes) \
  X(Type_create_hindexed, 5, makes) X(Type_create_indexed_block, 5, makes) X(Type_create_hindexed_block, 5, makes) \
  X(Type_create_struct, 5, makes) X(Type_create_subarray, 7, makes) X(Type_create_darray, 10, makes) \
  X(Type_create_resized, 4, makes) X(Type_dup, 2, makes) \
  X(Win_create, 6, makes) X(Win_allocate, 6, makes) X(Win_allocate_shared, 6, makes_in_shm) \
  X(Win_create_dynamic, 3, makes) X(Info_create, 1, makes) X(Info_dup, 2, makes) X(Comm_get_info, 2, makes) \
  X(Win_get_info, 2, makes) X(File_get_info, 2, makes) X(Op_create, 3, makes) X(File_open, 5, makes) \
  X(Alloc_mem, 3, makes) \
  X(Isend, 7, starts) X(Issend, 7, starts) X(Ibsend, 7, starts) X(Irsend, 7, starts) X(Irecv, 7, starts) \
  X(Imrecv, 5, starts) X(Send_init, 7, starts) X(Ssend_init, 7, starts) X(Bsend_init, 7, starts) \
  X(Rsend_init, 7, starts) X(Recv_init, 7, starts) X(Ibarrier, 2, starts) X(Ibcast, 6, starts) X(Ireduce, 8, starts) \
  X(Iallreduce, 7, starts) X(Igather, 9, starts) X(Igatherv, 10, starts) X(Iscatter, 9, starts) \
  X(Iscatterv, 10, starts) X(Iallgather, 8, starts) X(Iallgatherv, 9, starts) X(Ialltoall, 8, starts) \
  X(Ialltoallv, 10, starts) X(Ialltoallw, 10, starts) X(Ireduce_scatter, 7, starts) \
  X(Ireduce_scatter_block, 7, starts) X(Iscan, 7, starts) X(Iexscan, 7, starts) X(Ineighbor_allgather, 8, starts) \
  X(Ineighbor_allgatherv, 9, starts) X(Ineighbor_alltoall, 8, starts) X(Ineighbor_alltoallv, 10, starts) \
  X(Ineighbor_alltoallw, 10, starts) X(Rput, 9, starts) X(Rget, 9, starts) X(Raccumulate, 10, starts) \
  X(Rget_accumulate, 13, starts) X(File_iread, 5, starts) X(File_iwrite, 5, starts) X(File_iread_at, 6, starts) \
  X(File_iwrite_at, 6, starts) X(File_iread_all, 5, starts) X(File_iwrite_all, 5, starts) \
  X(File_iread_at_all, 6, starts) X(File_iwrite_at_all, 6, starts) X(Grequest_start, 5, starts) \
  X(Comm_free, 1, ends) X(Comm_disconnect, 1, ends) X(Group_free, 1, ends) X(Type_free, 1, ends) \
  X(Win_free, 1, ends) X(Info_free, 1, ends) X(Op_free, 1, ends) X(File_close, 1, ends) X(Request_free, 1, ends) \
  X(Wait, 2, ends) X(Test, 3, ends) X(Free_mem, 1, ends_by_value) \
  X(Waitall, 3, ends_some) X(Waitany, 4, ends_some) X(Waitsome, 5, ends_some) X(Testall, 4, ends_some) \
  X(Testany, 5, ends_some) X(Testsome, 5, ends_some)

// Those that came with MPI 4: sessions, persistent and partitioned requests, and the forms with large counts.
#define MEMTRACE_MPI_4_OBJECT_CALLS(X) \
  X(Group_from_session_pset, 3, makes) X(Comm_create_from_group, 5, makes) X(Intercomm_create_from_groups, 8, makes) \
  X(Session_get_info, 2, makes) X(Session_get_pset_info, 3, makes) X(Info_create_env, 3, makes) \
  X(Comm_idup_with_info, 4, makes_before_last) X(Session_finalize, 1, ends) X(Allgather_init, 9, starts) \
  X(Allgatherv_init, 10, starts) X(Allreduce_init, 8, starts) X(Alltoall_init, 9, starts) \
  X(Alltoallv_init, 11, starts) X(Alltoallw_init, 11, starts) X(Barrier_init, 3, starts) X(Bcast_init, 7, starts) \
  X(Exscan_init, 8, starts) X(File_iread_shared, 5, starts) X(File_iwrite_shared, 5, starts) \
  X(Gather_init, 10, starts) X(Gatherv_init, 11, starts) X(Isendrecv, 12, starts) X(Isendrecv_replace, 9, starts) \
  X(Neighbor_allgather_init, 9, starts) X(Neighbor_allgatherv_init, 10, starts) X(Neighbor_alltoall_init, 9, starts) \
  X(Neighbor_alltoallv_init, 11, starts) X(Neighbor_alltoallw_init, 11, starts) X(Precv_init, 9, starts) \
  X(Psend_init, 9, starts) X(Reduce_init, 9, starts) X(Reduce_scatter_block_init, 8, starts) \
  X(Reduce_scatter_init, 8, starts) X(Scan_init, 8, starts) X(Scatter_init, 10, starts) X(Scatterv_init, 11, starts) \
  X(Type_contiguous_c, 3, makes) X(Type_vector_c, 5, makes) X(Type_create_hvector_c, 5, makes) \
  X(Type_indexed_c, 5, makes) X(Type_create_hindexed_c, 5, makes) X(Type_create_indexed_block_c, 5, makes) \
  X(Type_create_hindexed_block_c, 5, makes) X(Type_create_struct_c, 5, makes) X(Type_create_subarray_c, 7, makes) \
  X(Type_create_darray_c, 10, makes) X(Type_create_resized_c, 4, makes) X(Win_create_c, 6, makes) \
  X(Win_allocate_c, 6, makes) X(Win_allocate_shared_c, 6, makes_in_shm) X(Op_create_c, 3, makes) \
  X(Isend_c, 7, starts) X(Issend_c, 7, starts) X(Ibsend_c, 7, starts) X(Irsend_c, 7, starts) X(Irecv_c, 7, starts) \
  X(Imrecv_c, 5, starts) X(Send_init_c, 7, starts) X(Ssend_init_c, 7, starts) X(Bsend_init_c, 7, starts) \
  X(Rsend_init_c, 7, starts) X(Recv_init_c, 7, starts) X(Ibcast_c, 6, starts) X(Ireduce_c, 8, starts) \
  X(Iallreduce_c, 7, starts) X(Igather_c, 9, starts) X(Igatherv_c, 10, starts) X(Iscatter_c, 9, starts) \
  X(Iscatterv_c, 10, starts) X(Iallgather_c, 8, starts) X(Iallgatherv_c, 9, starts) X(Ialltoall_c, 8, starts) \
  X(Ialltoallv_c, 10, starts) X(Ialltoallw_c, 10, starts) X(Ireduce_scatter_c, 7, starts) \
  X(Ireduce_scatter_block_c, 7, starts) X(Iscan_c, 7, starts) X(Iexscan_c, 7, starts) \
  X(Ineighbor_allgather_c, 8, starts) X(Ineighbor_allgatherv_c, 9, starts) X(Ineighbor_alltoall_c, 8, starts) \
  X(Ineighbor_alltoallv_c, 10, starts) X(Ineighbor_alltoallw_c, 10, starts) X(Rput_c, 9, starts) \
  X(Rget_c, 9, starts) X(Raccumulate_c, 10, starts) X(Rget_accumulate_c, 13, starts) X(File_iread_c, 5, starts) \
  X(File_iwrite_c, 5, starts) X(File_iread_at_c, 6, starts) X(File_iwrite_at_c, 6, starts) \
  X(File_iread_all_c, 5, starts) X(File_iwrite_all_c, 5, starts) X(File_iread_at_all_c, 6, starts) \
  X(File_iwrite_at_all_c, 6, starts) X(Allgather_init_c, 9, starts) X(Allgatherv_init_c, 10, starts) \
  X(Allreduce_init_c, 8, starts) X(Alltoall_init_c, 9, starts) X(Alltoallv_init_c, 11, starts) \
  X(Alltoallw_init_c, 11, starts) X(Bcast_init_c, 7, starts) X(Exscan_init_c, 8, starts) \
  X(File_iread_shared_c, 5, starts) X(File_iwrite_shared_c, 5, starts) X(Gather_init_c, 10, starts) \
  X(Gatherv_init_c, 11, starts) X(Isendrecv_c, 12, starts) X(Isendrecv_replace_c, 9, starts) \
  X(Neighbor_allgather_init_c, 9, starts) X(Neighbor_allgatherv_init_c, 10, starts) \
  X(Neighbor_alltoall_init_c, 9, starts) X(Neighbor_alltoallv_init_c, 11, starts) \
  X(Neighbor_alltoallw_init_c, 11, starts) X(Reduce_init_c, 9, starts) X(Reduce_scatter_block_init_c, 8, starts) \
  X(Reduce_scatter_init_c, 8, starts) X(Scan_init_c, 8, starts) X(Scatter_init_c, 10, starts) \
  X(Scatterv_init_c, 11, starts)
// clang-format on
