#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rankrun {

enum class RuntimeKind { Tvm };
enum class DeviceKind { Cpu, Cuda };

std::string_view name_of(RuntimeKind runtime);
std::string_view name_of(DeviceKind device);

struct EnvVar {
  std::string name;
  std::string value;
  bool operator==(const EnvVar&) const = default;
};

// A RankJob's spec with its defaults filled in. URIs still hold their placeholders: uris.h expands
// them. docs/job.md gives each field's meaning.
struct Spec {
  std::string module;
  std::string module_sha256;  // Lower case, or empty.
  RuntimeKind runtime = RuntimeKind::Tvm;
  std::string function = "main";
  int ranks = 1;
  int ranks_per_pod = 1;
  DeviceKind device = DeviceKind::Cpu;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string report;  // As written; report_uri() gives the default.
  std::vector<EnvVar> env;
  int64_t start_deadline_seconds = 1800;
  std::optional<int64_t> active_deadline_seconds;
  std::optional<int64_t> ttl_seconds_after_finished;
  bool suspend = false;
  std::string pod_template;  // JSON text, or empty. Only the pod builder reads it.

  bool operator==(const Spec&) const = default;
};

// The ranks of one pod: first, first + 1, ..., first + count - 1.
struct RankRange {
  int first = 0;
  int count = 0;
};

int pod_count(const Spec& spec);
int pod_of_rank(const Spec& spec, int rank);
RankRange ranks_of_pod(const Spec& spec, int pod_index);

}  // namespace rankrun
