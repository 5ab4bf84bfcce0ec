#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace rankrun::inline base {

// Why something failed, for programs. The names are public: they appear in status.failure.reason.
enum class Reason {
  InvalidSpec,         // The job cannot run as written.
  BadInput,            // A shard is missing or malformed.
  BadModule,           // The module is missing, does not load, or does not fit the call.
  MissingRuntime,      // The module's runtime is not installed, or is too old.
  AccessDenied,        // A server or filesystem refused the credentials.
  StorageError,        // Any other failure to read or write.
  DeviceError,         // No GPU, or a fault of the GPU or its driver.
  CollectiveError,     // An error from MPICH or NCCL, often the echo of a peer's failure.
  CollectiveMismatch,  // The ranks made different calls.
  FunctionError,       // The function raised an error, or returned what cannot be written.
  Mismatch,            // A result is not the expected one.
  Timeout,             // An item ran longer than its timeoutSeconds.
  Signal,              // A signal ended the rank.
  EarlyExit,           // The rank exited before its work was done.
  OutOfMemory,         // An allocation failed, or the kernel ended the container.
  PodLost,             // A pod ended, vanished or dropped its connection.
  Disruption,          // A pod was evicted or preempted, or its node was lost.
  Stall,               // A process stayed stopped, or a rank never entered a collective.
  StartDeadline,       // The ranks did not meet within startDeadlineSeconds.
  DeadlineExceeded,    // The job ran longer than activeDeadlineSeconds.
  Interrupted,         // The user stopped a local run.
  SystemError,         // The operating system or one of rankrun's own peers failed.
};

std::string_view name_of(Reason reason);

std::vector<Reason> all_reasons();

// The inverse of name_of. A name from a later release reads as SystemError.
Reason reason_named(std::string_view name);

// Whether doing the same again could end differently.
bool is_retryable(Reason reason);

// The one error type. Its message is a sentence for users that names the file or field, the cause
// and, where there is one, the mend. It never holds a credential.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(Reason reason, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), reason_(reason) {}

  Reason reason() const { return reason_; }

  // The same error with "context: " before its message.
  Error within(std::string_view context) const { return {reason_, "{}: {}", context, what()}; }

 private:
  Reason reason_;
};

// The exception being handled, as an Error. Only for use inside a catch block.
Error current_error();

// The text for an errno value.
std::string errno_text(int code = errno);

// Returns the result of a system call, or throws "cannot <action>: <errno text>" if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw Error(Reason::SystemError, "cannot {}: {}", action, errno_text());
  return result;
}

}  // namespace rankrun::inline base
