#include "worker/collective/nccl/session.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "common/base/error.h"

namespace rankrun::worker::collective {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Most waits are short, and a sleep would double them.
void pause_in_wait(Clock::time_point start) {
  if (Clock::now() - start < 1ms) return std::this_thread::yield();
  std::this_thread::sleep_for(50us);
}

ncclResult_t state_of(ncclComm_t comm, std::string_view operation) {
  ncclResult_t state = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(comm, &state), operation);
  check_nccl(state, operation);
  return state;
}

struct Type {
  DType dtype;
  ncclDataType_t nccl;
  bool averages;  // NCCL sums integers in their own type, which overflows before it divides.
};

constexpr std::array<Type, 10> kTypes{{
    {DType::Int8, ncclInt8, false},
    {DType::Int32, ncclInt32, false},
    {DType::Int64, ncclInt64, true},
    {DType::UInt8, ncclUint8, false},
    {DType::UInt32, ncclUint32, false},
    {DType::UInt64, ncclUint64, true},
    {DType::Float16, ncclFloat16, true},
    {DType::BFloat16, ncclBfloat16, true},
    {DType::Float32, ncclFloat32, true},
    {DType::Float64, ncclFloat64, true},
}};

}  // namespace

void check_nccl(ncclResult_t status, std::string_view operation) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  const std::string_view detail = ncclGetLastError(nullptr);
  throw Error(Reason::CollectiveError, "{} failed in NCCL: {}{}{}", operation,
              ncclGetErrorString(status), detail.empty() ? "" : ": ", detail);
}

ncclUniqueId new_nccl_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "start-up");
  return id;
}

ncclComm_t NcclSession::open(const ncclUniqueId& id, int rank, int size) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclComm_t comm = nullptr;
  const ncclResult_t status = ncclCommInitRankConfig(&comm, size, id, rank, &config);
  settle(comm, status, "start-up", deadline_);
  return open_.emplace_back(comm);
}

void NcclSession::close(ncclComm_t comm) {
  wait();
  std::erase(open_, comm);
  settle(comm, ncclCommFinalize(comm), "shutdown", deadline_);
  check_nccl(ncclCommDestroy(comm), "shutdown");
}

void NcclSession::settle(ncclComm_t comm, ncclResult_t status, std::string_view operation,
                         std::optional<std::chrono::seconds> limit) {
  check_nccl(status, operation);
  for (const auto start = Clock::now(); state_of(comm, operation) == ncclInProgress;) {
    if (limit && Clock::now() - start > *limit) {
      throw Error(Reason::CollectiveError,
                  "NCCL's {} did not end within {} s (spec.startDeadlineSeconds); check that the "
                  "job's pods can reach each other on every TCP port, and set NCCL_DEBUG=INFO for "
                  "NCCL's account",
                  operation, limit->count());
    }
    pause_in_wait(start);
  }
}

void NcclSession::wait() {
  for (const auto start = Clock::now();; pause_in_wait(start)) {
    bool settled = true;  // A module's own last call may not be.
    for (ncclComm_t comm : open_) settled &= state_of(comm, "a collective") == ncclSuccess;
    if (settled && device_.idle()) return;
  }
}

ncclDataType_t nccl_type(DType dtype) {
  return std::ranges::find(kTypes, dtype, &Type::dtype)->nccl;
}

ncclRedOp_t nccl_op(ReduceOp op) {
  return std::array{ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg}.at(std::to_underlying(op));
}

bool nccl_reduces(DType dtype, ReduceOp op) {
  const auto type = std::ranges::find(kTypes, dtype, &Type::dtype);
  return type != kTypes.end() && (op != ReduceOp::Average || type->averages);
}

}  // namespace rankrun::worker::collective
