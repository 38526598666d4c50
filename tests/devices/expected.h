// For programs that make each of a driver's calls. A macro makes one, and prints what the report must say of its line.
#pragma once

#define EXPECT(call, format, ...) (CHECK((call) == 0), dprintf(STDOUT_FILENO, "%d " format "\n", __LINE__, __VA_ARGS__))

// A kind of memory, which is still held at the end or is not.
#define KEEPS(kind, bytes, call) EXPECT(call, #kind " %ld %ld", long{bytes}, long{bytes})
#define LENDS(kind, bytes, call) EXPECT(call, #kind " %ld %ld", long{bytes}, 0L)

// A direction, and by how many bytes the copy runs past the end of a block.
#define OVERRUNS(direction, bytes, past, call) EXPECT(call, #direction " %ld %ld", long{bytes}, long{past})
#define COPIES(direction, bytes, call) OVERRUNS(direction, bytes, 0, call)

// A stand-in takes the address of another process's memory from the first bytes of its handle.
template <typename Handle, typename Address>
Handle handle_of(Address address) {
  Handle handle{};
  memcpy(&handle, &address, sizeof address);
  return handle;
}
