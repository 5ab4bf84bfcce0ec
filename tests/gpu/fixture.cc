#include "tests/gpu/fixture.h"

#include <sys/wait.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/base/fd.h"
#include "common/base/plugin.h"
#include "data/tensor/shard.h"

namespace rankrun::worker::collective {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string contents(const fs::path& path) { return read_file(path, size_t{1} << 30); }

void save(const fs::path& path, const Shard& shard) {
  std::ofstream file(path, std::ios::binary);
  for (const Tensor& tensor : shard) {
    file << npy_header(tensor.dtype, tensor.shape);
    file.write(reinterpret_cast<const char*>(tensor.data.get()), tensor.byte_count());
  }
}

Shard load(const fs::path& path) {
  const std::string bytes = contents(path);
  const auto read = [&](uint64_t offset, std::span<std::byte> into) {
    std::memcpy(into.data(), bytes.data() + offset, into.size());
  };
  return read_shard(bytes.size(), read, allocate_host);
}

fs::path tree() { return fs::path(library_folder()).parent_path(); }

json manifest(const TestJob& job, DeviceKind device) {
  json spec = {{"module", tree() / job.module},
               {"function", job.function},
               {"device", name_of(device)},
               {"ranks", job.inputs.size()},
               {"ranksPerPod", job.ranks_per_pod},
               {"outputs", {"out{rank}.npy"}},
               {"backoffLimit", 0},
               {"activeDeadlineSeconds", 120}};
  if (!job.inputs[0].empty()) spec["inputs"] = {"in{rank}.npy"};
  for (const auto& [name, value] : job.env) {
    spec["env"].push_back({{"name", name}, {"value", value}});
  }
  return {{"apiVersion", "rankrun.dev/v1alpha1"},
          {"kind", "RankJob"},
          {"metadata", {{"name", "job"}}},
          {"spec", spec}};
}

}  // namespace

void JobTest::SetUp() {
  int count = 0;
  const cudaError_t status = on_gpu() ? cudaGetDeviceCount(&count) : cudaSuccess;
  ASSERT_EQ(status, cudaSuccess) << "needs a GPU, and CUDA finds none: "
                                 << cudaGetErrorName(status);
  std::string folder = fs::temp_directory_path() / "rankrun-gpu-test-XXXXXX";
  ASSERT_NE(::mkdtemp(folder.data()), nullptr);
  folder_ = folder;
}

void JobTest::TearDown() {
  if (!folder_.empty()) fs::remove_all(folder_);
}

Outcome JobTest::succeeds(const TestJob& job) {
  launch(job, 0);
  const json report = json::parse(contents(folder_ / "job.report.json"));
  Outcome outcome{.transport = report.at("transport")};
  for (const json& rank : report.at("ranks")) {
    outcome.outputs.push_back(load(folder_ / fmt::format("out{}.npy", outcome.outputs.size())));
    outcome.devices.push_back(rank.at("device"));
  }
  if (outcome.outputs.size() != job.inputs.size()) throw std::runtime_error("a rank is missing");
  return outcome;
}

Blame JobTest::fails(const TestJob& job) {
  const json failure = json::parse(launch(job, 1)).at("failure");
  return {failure.value("rank", -1), failure.at("reason"), failure.at("message")};
}

int JobTest::gpu_count() {
  int count = 0;
  cudaGetDeviceCount(&count);
  return count;
}

std::string JobTest::first_gpu() {
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string visible = variable == nullptr ? "0" : variable;
  return visible.substr(0, visible.find(','));
}

std::string JobTest::launch(const TestJob& job, int expected_exit_code) {
  for (size_t rank = 0; rank < job.inputs.size(); ++rank) {
    save(folder_ / fmt::format("in{}.npy", rank), job.inputs[rank]);
  }
  std::ofstream(folder_ / "job.yaml") << manifest(job, GetParam());
  ::setenv("TEST_TREE", tree().c_str(), 1);
  ::setenv("TEST_FOLDER", folder_.c_str(), 1);
  const int status = std::system(  // NOLINT(bugprone-command-processor)
      R"(cd "$TEST_FOLDER" && "$TEST_TREE/bin/rankrun" run --json job.yaml >status.json 2>log)");
  if (!WIFEXITED(status) || WEXITSTATUS(status) != expected_exit_code) {
    throw std::runtime_error(fmt::format("rankrun did not exit with {}:\n{}", expected_exit_code,
                                         contents(folder_ / "log")));
  }
  return contents(folder_ / "status.json");
}

std::string device_name(const testing::TestParamInfo<DeviceKind>& info) {
  return std::string(name_of(info.param));
}

}  // namespace rankrun::worker::collective
