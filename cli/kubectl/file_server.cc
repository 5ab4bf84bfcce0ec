#include "cli/kubectl/file_server.h"

#include <cstdlib>

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/net/tls.h"
#include "operator/controller/names.h"
#include "operator/kube/port_forward.h"

namespace rankrun::kubectl {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostRequestFields = 65536;

std::string new_folder(const Target& target) {
  const Json wanted = {{"namespace", target.name_space},
                       {"verb", "get"},
                       {"resource", "pods"},
                       {"subresource", "portforward"}};
  const Json review = target.client.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                                           {{"spec", {{"resourceAttributes", wanted}}}});
  if (kube::field(review, {"status", "allowed"}) != true) {
    throw Error(Reason::AccessDenied,
                "the job's local files need the right to get pods/portforward in the namespace {}, "
                "or --staging s3://BUCKET/FOLDER",
                target.name_space);
  }
  std::string path = std::filesystem::temp_directory_path() / "rankrun-files-XXXXXX";
  checked(::mkdtemp(path.data()) == nullptr ? -1 : 0, "create " + path);
  return path;
}

}  // namespace

FileServer::FileServer(const Target& target)
    : target_(target),
      credentials_(target.config),
      secret_(random_hex(32)),
      folder_(new_folder(target)) {}

std::string FileServer::uri() const { return "client://" + sha256(secret_); }

void FileServer::serve(RemoteJob job) {
  discoverer_ = std::jthread(
      [this, job = std::move(job)](const std::stop_token& stop) { discover(job, stop); });
}

// It looks for pods often while the job starts, and then every few seconds.
void FileServer::discover(const RemoteJob& job, const std::stop_token& stop) {
  const kube::Client client = target_.client.until(stop);
  std::string certificate;
  std::vector<RemotePod> pods;
  const auto start = kube::Clock::now();
  for (auto due = start; !stop.stop_requested();) {
    const bool is_due = kube::Clock::now() >= due;
    if (is_due) {
      try {
        const Json object =
            client.find(controller::kRankJobs.path(target_.name_space, job.job().name));
        if (!object.is_null()) certificate = kube::text(object, {"status", "certificate"});
        // A job that is deleted has no list of pods, and they may still write.
        if (!object.is_null()) pods = job.pods();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): following the job tells of it.
      }
      const auto waited = kube::Clock::now() - start;
      due = kube::Clock::now() + std::clamp<kube::Clock::duration>(waited / 10, 50ms, 3s);
    }
    lines_.remove_if([](const Line& line) { return line.has_ended.load(); });
    std::unique_lock lock(mutex_);
    for (const RemotePod& pod : pods) {
      const bool runs = !pod.record.node.empty() && !pod.record.finished && !certificate.empty();
      if (runs && !std::exchange(has_spare_[pod.record.name], true)) {
        dial(pod.record.name, certificate);
      }
    }
    changed_.wait_until(lock, stop, due, [this] { return std::exchange(wants_spare_, false); });
  }
  for (Line& line : lines_) line.thread.request_stop();
}

void FileServer::dial(const std::string& pod, const std::string& certificate) {
  Line& line = lines_.emplace_back();
  line.thread = std::jthread([this, &line, pod, certificate](const std::stop_token& stop) {
    answer(pod, certificate, stop);
    line.has_ended = true;
  });
}

void FileServer::answer(const std::string& pod, const std::string& certificate,
                        const std::stop_token& stop) {
  bool is_spare = true;
  const auto give_up_place = [&](bool is_taken) {
    if (!std::exchange(is_spare, false)) return;
    const std::scoped_lock lock(mutex_);
    has_spare_[pod] = false;
    wants_spare_ |= is_taken;
    changed_.notify_one();
  };
  try {
    kube::PortForward forward(target_.config.server, *credentials_.current(), target_.name_space,
                              pod, kClientPort, stop);
    const std::unique_ptr<net::Cipher> cipher = net::tls_pinning_client(certificate);
    std::string plain;
    const auto take_more = [&] {
      forward.send(cipher->take_output());
      cipher->decrypt(forward.receive(), plain);
    };
    while (!cipher->is_ready()) take_more();
    cipher->encrypt(Json{{"secret", secret_}, {"files", true}}.dump() + '\n');
    const auto fill = [&](std::span<char> into) {
      while (plain.size() < into.size()) take_more();
      plain.erase(0, plain.copy(into.data(), into.size()));
      give_up_place(/*is_taken=*/true);
    };
    while (true) {
      const auto request = storage::ClientMessage::read(fill, kMostRequestFields);
      cipher->encrypt(store_.answer(request).framed());
    }
  } catch (const Error&) {  // The pod is not listening yet, or its process has ended.
    give_up_place(/*is_taken=*/false);
  }
}

}  // namespace rankrun::kubectl
