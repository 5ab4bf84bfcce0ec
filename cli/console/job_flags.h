#pragma once

#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

// What `rankrun run` and `kubectl rankrun run` take in place of a manifest.
namespace rankrun::console {

// A job as flags. Each is the field of that name, and is left out of the job if it is not given.
struct JobFlags {
  std::string module;
  std::string runtime;
  std::string function;
  std::string device;
  std::string image;
  std::string queue;
  std::string pool;
  std::string requirements;
  std::string glob;
  std::string checkpoint;
  std::vector<std::string> command;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> expect;
  std::vector<std::string> files;
  std::vector<std::string> env;  // NAME=VALUE
  std::optional<int> ranks;      // By default, one for each input or output.
  std::optional<int> ranks_per_pod;
  std::optional<int> backoff_limit;
  std::optional<double> timeout_seconds;
  std::optional<double> stall_timeout_seconds;
  bool resume = false;
  bool benchmark = false;
  std::optional<int> number;
  std::optional<int> repeat;
  std::optional<int> min_repeat_ms;
};

// `ranks_names` are the names of the flag for the number of ranks.
void declare_job_flags(CLI::App& run, JobFlags& flags, const char* ranks_names = "--ranks");

// Moves the words after "--" into the command, which CLI11 would take for positional arguments.
void take_command(std::vector<std::string>& words, JobFlags& flags);

// Throws CLI::ParseError unless the parsed line has a manifest, or else flags that name a program.
void check_job_flags(const CLI::App& run, const JobFlags& flags, bool has_manifest);

// The manifest that the flags stand for, as JSON text.
std::string manifest_of(const JobFlags& flags);

// The option then takes seconds with a unit, as 90s or 10m.
CLI::Option* as_duration(CLI::Option* option, double least);

}  // namespace rankrun::console
