#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/api/json.h"
#include "common/api/spec.h"

namespace rankrun::inline api {

inline constexpr std::string_view kApiVersion = "rankrun.dev/v1alpha1";
inline constexpr std::string_view kKind = "RankJob";
inline constexpr std::string_view kPoolKind = "RankPool";

// What a worker needs of a RankJob.
struct Job {
  std::string name;  // Empty in a manifest that has only generateName.
  std::string generate_name;
  std::string name_space;
  std::string uid;
  Spec spec;

  bool operator==(const Job&) const = default;
};

// The name that the API server makes of generateName and five random characters.
std::string generated_name(const Job& job, std::string_view suffix);

// Reads a RankJob object and validates its spec. It refuses every spec that the API server refuses,
// and what the CRD's rules cannot afford to check. Throws InvalidSpec, naming the field and the
// cause. The metadata is taken on trust: the API server or parse_manifest() has checked it.
// A guest of a pool gets the ranks per pod that its status has.
Job parse_job(const Json& object);

// The job as the JSON text that its workers read: a RankJob object without what only the
// operator needs.
std::string encode_worker_job(const Job& job);

// The inverse of encode_worker_job. The job was validated before, so costly checks are left out.
Job decode_worker_job(std::string_view text);

}  // namespace rankrun::inline api
