#include "operator/controller/names.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/crypto.h"

namespace rankrun::controller {
namespace {

constexpr size_t kMaxLabelLength = 63;
constexpr size_t kHashLength = 8;
constexpr size_t kMaxReadableLength =
    kMaxLabelLength - kHashLength - std::string_view("--2147483647-4095").size();

}  // namespace

std::string holder_name(const std::string& pool) { return pool + std::string(kHolderEnding); }

std::string readable_stem(const std::string& job_name) {
  std::string readable = job_name.substr(0, kMaxReadableLength);
  std::ranges::replace(readable, '.', '-');
  return readable + "-";
}

std::string name_stem(const Job& job) {
  return readable_stem(job.name) + sha256(job.uid).substr(0, kHashLength);
}

std::string group_name(const Job& job, int pod_generation) {
  return fmt::format("{}-{}", name_stem(job), pod_generation);
}

std::string pod_name(const Job& job, int generation, int index) {
  return fmt::format("{}-{}-{}", name_stem(job), generation, index);
}

}  // namespace rankrun::controller
