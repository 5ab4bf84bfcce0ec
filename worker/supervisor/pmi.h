#pragma once

#include <optional>
#include <string>
#include <string_view>

// The server's side of PMI-1, by which MPICH's ranks find each other: lines of key=value words, as
// Flux RFC 13 describes them.
namespace rankrun::worker::supervisor {

inline constexpr size_t kMaxPmiLineBytes = 4096;

// The line that answers barrier_in once every rank has sent it.
inline constexpr std::string_view kPmiBarrierOut = "cmd=barrier_out\n";

// Removes the shared memory that MPICH has named after this store, and that a killed rank leaves.
void remove_mpich_memory(std::string_view store_name);

// What PMI needs of the supervisor, on behalf of one rank.
class PmiHost {
 public:
  virtual ~PmiHost() = default;

  // One word, unique to the attempt. MPICH names its shared memory after it, so jobs with the same
  // word on one machine would share that memory.
  virtual std::string store_name() const = 0;

  virtual void put(const std::string& key, const std::string& value) = 0;
  virtual std::optional<std::string> get(const std::string& key) = 0;
  virtual void begin() {}  // MPI_Init, as the next is MPI_Finalize.
  virtual void end() {}
  virtual void enter_barrier() = 0;
  virtual void abort(int exit_code) = 0;
};

// Acts on one line, given without its newline, and returns the reply, which may be empty. Each
// `ranks_per_host` consecutive ranks share memory, though the first host lacks `skipped` of its
// own. Throws SystemError for a line that is not served.
std::string serve_pmi(std::string_view line, int world_size, int ranks_per_host, PmiHost& host,
                      int skipped = 0);

}  // namespace rankrun::worker::supervisor
