// IREE learns a process's rank, the world size and NCCL's id only from a library named libmpi.so
// with Open MPI's ABI. This is that library: the symbols that IREE looks up, and no more.
// rankrun/_iree/channels.py loads it privately, and supplies the answers.

#include <cstdio>

namespace {

// Open MPI's numbers.
constexpr int kSuccess = 0;
constexpr int kInvalidArgument = 13;
constexpr int kOtherError = 16;
constexpr int kMaxErrorString = 256;

// Returns whether it worked.
using Broadcast = bool(void* bytes, int count, int root);

struct World {
  int rank = 0;
  int size = 1;
  Broadcast* broadcast = nullptr;
};

World world;
bool initialized = false;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// Handles are the addresses of these objects.
char ompi_mpi_comm_world;
char ompi_mpi_byte;

void rankrun_set_world(int rank, int size, Broadcast* broadcast) {
  world = {.rank = rank, .size = size, .broadcast = broadcast};
}

int MPI_Init(int* /*argc*/, char*** /*argv*/) {
  initialized = world.broadcast != nullptr;
  return initialized ? kSuccess : kOtherError;
}

int MPI_Initialized(int* flag) {
  *flag = initialized ? 1 : 0;
  return kSuccess;
}

int MPI_Finalize() { return kSuccess; }

int MPI_Comm_rank(const void* communicator, int* rank) {
  *rank = world.rank;
  return communicator == &ompi_mpi_comm_world ? kSuccess : kInvalidArgument;
}

int MPI_Comm_size(const void* communicator, int* size) {
  *size = world.size;
  return communicator == &ompi_mpi_comm_world ? kSuccess : kInvalidArgument;
}

// IREE looks it up, but splits its channels with NCCL.
int MPI_Comm_split(const void* /*communicator*/, int /*color*/, int /*key*/, void** /*part*/) {
  return kInvalidArgument;
}

int MPI_Bcast(void* buffer, int count, const void* type, int root, const void* communicator) {
  if (type != &ompi_mpi_byte || communicator != &ompi_mpi_comm_world) return kInvalidArgument;
  return initialized && world.broadcast(buffer, count, root) ? kSuccess : kOtherError;
}

int MPI_Error_class(int code, int* error_class) {
  *error_class = code;
  return kSuccess;
}

int MPI_Error_string(int code, char* text, int* length) {
  *length = std::snprintf(text, kMaxErrorString, "%s",
                          code == kInvalidArgument
                              ? "rankrun gives IREE only broadcasts of bytes to MPI_COMM_WORLD"
                              : "rankrun could not reach the other ranks");
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
