#include "operator/controller/pod_writer.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>

#include <nlohmann/json.hpp>

#include "operator/controller/names.h"

namespace rankrun::controller {
namespace {

constexpr size_t kConnections = 16;
constexpr size_t kBatch = 256;

// Calls `write` with 0, 1, ... for one batch. After an error it starts no more, and throws the
// error of the lowest number, so that a lasting refusal reads the same each time.
void write_batch(size_t count, const std::function<void(size_t)>& write) {
  std::vector<std::exception_ptr> errors(std::min(count, kBatch));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < errors.size(); i = next++) {
      try {
        write(i);
      } catch (...) {
        errors[i] = std::current_exception();
        next = errors.size();
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < std::min(count, kConnections)) threads.emplace_back(work);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

bool is_invalid(const kube::ApiError& error) {
  return error.code() == 400 || error.code() == 413 || error.code() == 422 ||
         std::string_view(error.what()).contains("violates PodSecurity");
}

std::optional<Refusal> refusal_of(std::string_view what, const std::function<void()>& create) {
  try {
    create();
    return std::nullopt;
  } catch (const kube::ApiError& error) {
    // A 500 is kept as a refusal: it is how an unreachable admission webhook shows.
    if (error.code() == 0 || error.conflict()) throw;
    return Refusal{fmt::format("the API server refused {}: {}", what, error.what()),
                   is_invalid(error)};
  } catch (const Error& error) {
    return Refusal{error.what(), error.reason() == Reason::InvalidSpec};
  }
}

}  // namespace

PodWriter::PodWriter(kube::Client client, Cluster& cluster, Metrics& metrics, PodSettings settings,
                     std::string installation_key)
    : client_(std::move(client)),
      cluster_(cluster),
      metrics_(metrics),
      settings_(std::move(settings)),
      installation_key_(std::move(installation_key)) {}

std::optional<Refusal> PodWriter::create_secret(const Job& job) const {
  return refusal_of("the job's Secret", [&] {
    try {
      client_.create(kube::kSecrets.path(job.name_space), build_secret(job, installation_key_));
    } catch (const kube::ApiError& error) {
      if (!error.already_exists()) throw;
    }
  });
}

std::optional<Refusal> PodWriter::create(const Job& job, const Status& status,
                                         std::span<const int> indices) const {
  return refusal_of("a pod", [&] {
    write_batch(indices.size(),
                [&](size_t i) { create_one(job, generation_of(status, indices[i]), indices[i]); });
  });
}

void PodWriter::create_one(const Job& job, int generation, int index) const {
  try {
    const Json pod = build_pod(job, generation, index, settings_);
    cluster_.pods().observe(client_.create(kube::kPods.path(job.name_space), pod));
    metrics_.pod_written("create");
  } catch (const kube::ApiError& error) {
    if (!error.already_exists()) throw;
    if (!cluster_.fetch_pod(client_, job, generation, index)) {
      throw Error(Reason::SystemError, "pod {} exists and is not this job's: delete it",
                  pod_name(job, generation, index));
    }
  }
}

void PodWriter::remove(const Job& job, const Pods& pods) const {
  write_batch(pods.size(), [&](size_t i) {
    const Json pod = client_.remove(kube::kPods.path(job.name_space, pods[i]->name), pods[i]->uid);
    if (kube::text(pod, {"kind"}) != "Pod") return;
    cluster_.pods().observe(pod);
    metrics_.pod_written("delete");
  });
}

}  // namespace rankrun::controller
