#include "common/base/error.h"

#include <algorithm>
#include <array>
#include <new>
#include <system_error>

namespace rankrun::inline base {
namespace {

struct Row {
  Reason reason;
  std::string_view name;
  bool retryable;
};

constexpr auto kReasons = std::to_array<Row>({
    {Reason::InvalidSpec, "InvalidSpec", false},
    {Reason::BadInput, "BadInput", false},
    {Reason::BadModule, "BadModule", false},
    {Reason::MissingRuntime, "MissingRuntime", false},
    {Reason::AccessDenied, "AccessDenied", false},
    {Reason::StorageError, "StorageError", true},
    {Reason::DeviceError, "DeviceError", true},
    {Reason::CollectiveError, "CollectiveError", true},
    {Reason::CollectiveMismatch, "CollectiveMismatch", true},
    {Reason::FunctionError, "FunctionError", true},
    {Reason::Mismatch, "Mismatch", false},
    {Reason::Timeout, "Timeout", true},
    {Reason::Signal, "Signal", true},
    {Reason::EarlyExit, "EarlyExit", true},
    {Reason::OutOfMemory, "OutOfMemory", true},
    {Reason::PodLost, "PodLost", true},
    {Reason::Disruption, "Disruption", true},
    {Reason::Stall, "Stall", true},
    {Reason::StartDeadline, "StartDeadlineExceeded", false},
    {Reason::DeadlineExceeded, "DeadlineExceeded", false},
    {Reason::Interrupted, "Interrupted", false},
    {Reason::SystemError, "SystemError", true},
});

const Row& row_of(Reason reason) { return *std::ranges::find(kReasons, reason, &Row::reason); }

}  // namespace

std::string_view name_of(Reason reason) { return row_of(reason).name; }

std::vector<Reason> all_reasons() {
  std::vector<Reason> reasons(kReasons.size());
  std::ranges::transform(kReasons, reasons.begin(), &Row::reason);
  return reasons;
}

Reason reason_named(std::string_view name) {
  const auto* row = std::ranges::find(kReasons, name, &Row::name);
  return row == kReasons.end() ? Reason::SystemError : row->reason;
}

bool is_retryable(Reason reason) { return row_of(reason).retryable; }

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Reason::OutOfMemory, "out of memory"};
  } catch (const std::exception& error) {
    return {Reason::SystemError, "{}", error.what()};
  } catch (...) {
    return {Reason::SystemError, "an exception of unknown type"};
  }
}

std::string errno_text(int code) { return std::generic_category().message(code); }

}  // namespace rankrun::inline base
