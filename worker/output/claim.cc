#include "worker/output/claim.h"

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <mutex>
#include <random>
#include <ranges>

#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/base/threads.h"
#include "data/storage/volume.h"
#include "worker/output/report.h"

namespace rankrun::worker::output {
namespace {

constexpr Seconds kBeatPause{5};
constexpr Seconds kDeadAfter{20};
constexpr Seconds kItemsPatience{60};  // A deleted job's pods have 30 s to end.

// Beside a claim, under its name and one of these. The claim itself is set only once, so a request
// that was held up cannot bring it back.
constexpr const char* kBeat = "_beat";
constexpr const char* kIdle = "_idle";

// An attempt that has the claim or asks for it.
struct Claimant {
  std::string uid;
  int attempt = 0;
  std::string term;
  std::string name_space;
  std::string name;
  Time last_sign;
  bool is_idle = false;

  // No field can hold an underscore.
  std::string marker() const {
    return fmt::format("{}_{}_{}_{}_{}", uid, attempt, term, name_space, name);
  }

  std::string title() const {
    return printable(fmt::format("the job {}{}{} (UID {})", name_space,
                                 name_space.empty() ? "" : "/", name, uid),
                     256);
  }
};

std::vector<Claimant> claimants_among(const std::vector<storage::Marker>& markers) {
  std::vector<Claimant> claimants;
  for (const auto& [name, time] : markers) {
    auto fields = name | std::views::split('_') | std::ranges::to<std::vector<std::string>>();
    if (fields.size() != 5) continue;
    Claimant each{fields[0], 0, fields[2], fields[3], fields[4], time};
    std::from_chars(fields[1].data(), fields[1].data() + fields[1].size(), each.attempt);
    for (const storage::Marker& other : markers) {
      if (other.name == name + kBeat) each.last_sign = std::max(each.last_sign, other.time);
      if (other.name == name + kIdle) each.is_idle = true;
    }
    claimants.push_back(std::move(each));
  }
  return claimants;
}

// That of the job's last attempt before this one. Empty if there is none.
std::string earlier_term(const std::vector<Claimant>& claimants, const Claimant& self) {
  const Claimant* last = nullptr;
  for (const Claimant& each : claimants) {
    if (each.uid != self.uid || each.attempt >= self.attempt) continue;
    if (last == nullptr || each.attempt > last->attempt) last = &each;
  }
  return last == nullptr ? "" : last->term;
}

Error lost_claim() {
  return {Reason::StorageError, "a later attempt or another job has taken over the outputs"};
}

// Another job that is alive, as the storage's clock had it when `self` set its marker.
std::optional<Claimant> rival_among(const std::vector<Claimant>& claimants, const Claimant& self) {
  const auto own = std::ranges::find(claimants, self.marker(), &Claimant::marker);
  if (own == claimants.end()) throw lost_claim();
  std::optional<Claimant> rival;
  for (const Claimant& each : claimants) {
    if (each.uid == self.uid && each.attempt > self.attempt) throw lost_claim();
    if (each.uid != self.uid && !each.is_idle && own->last_sign - each.last_sign <= kDeadAfter) {
      rival = each;
    }
  }
  return rival;
}

storage::Uri uri_at(const std::string& text) { return {text, "/"}; }

bool is_set(const std::string& marker) {
  const size_t slash = marker.rfind('/');
  return std::ranges::contains(storage::markers_in(uri_at(marker.substr(0, slash))),
                               marker.substr(slash + 1), &storage::Marker::name);
}

void remove_claim(const std::string& marker) {
  storage::remove_marker(uri_at(marker));
  storage::remove_marker(uri_at(marker + kBeat));
}

void beat_until(const std::stop_token& stop, const std::string& marker) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, kBeatPause, [&] { return stop.stop_requested(); })) {
    try {
      if (!is_set(marker)) return;
      storage::set_marker(uri_at(marker + kBeat));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the lease is checked later.
    }
  }
}

// The same for all jobs that have the same outputs, in whatever order. All pods can see S3, so that
// comes before files.
std::optional<storage::Uri> first_output(const Setup& setup) {
  const Job& job = setup.job;
  std::string item;
  if (const auto& items = job.spec.items) {
    item = items->names.empty() ? item_name(*items, 0) : std::ranges::min(items->names);
  }
  std::vector<storage::Uri> uris;
  const auto add = [&](const std::string& written, int rank) {
    if (written.empty()) return;
    std::string uri = UriTemplate(written).expand(job.name, rank, item);
    const std::optional<std::string> folder = fixed_folder(written);
    // Matches come and go, so with a glob the pattern itself stands for them.
    if (job.spec.items && !job.spec.items->glob.empty() && folder) {
      uri =
          *folder + sha256(UriTemplate(written).expand(job.name, rank, "*").substr(folder->size()));
    } else if (is_folder(uri) && !job.spec.items) {
      uri += ".folder";  // The job may have no rights beside the folder.
    } else if (is_folder(uri)) {
      uri.pop_back();
    }
    uris.emplace_back(uri, setup.pod.base_folder);
  };
  for (int rank = 0; const std::string& output : job.spec.outputs) add(output, rank++);
  for (const Result& result : job.spec.results) add(result.uri, 0);
  std::erase_if(uris, [](const storage::Uri& uri) { return uri.scheme().starts_with("http"); });
  if (uris.empty()) return std::nullopt;
  return std::ranges::min(uris, {}, [](const storage::Uri& uri) {
    return std::pair(uri.local_path().has_value(), uri.text());
  });
}

std::string folder_beside(const storage::Uri& uri) {
  const std::string text = uri.local_path() ? storage::Links().follow(uri.text()) : uri.text();
  const size_t name = text.rfind('/') + 1;
  return fmt::format("{}.rankrun.{:.16}", text.substr(0, name), sha256(text.substr(name)));
}

// Where the claim may be, best first, each with the file that it stands for.
std::vector<std::pair<storage::Uri, std::string>> places_for_claim(const Setup& setup) {
  std::vector<std::pair<storage::Uri, std::string>> places;
  const std::optional<storage::Uri> report = locate_report(setup);
  if (const std::optional<storage::Uri> output = first_output(setup)) {
    // With items every pod checks the claim, and only the report's volume is sure to be shared.
    const bool is_in_sight =
        !setup.job.spec.items || setup.pod.single_machine || !output->local_path() ||
        (report &&
         output->text().starts_with(report->text().substr(0, report->text().rfind('/') + 1)));
    if (is_in_sight) places.emplace_back(*output, folder_beside(*output));
  }
  // The rights that a job has for its report may reach only keys that begin with the report's.
  if (report && !report->local_path() && !report->scheme().starts_with("http"))
    places.emplace_back(*report, report->text() + ".claim");
  if (report && report->local_path()) places.emplace_back(*report, folder_beside(*report));
  return places;
}

}  // namespace

storage::Writer noted_writer(const std::string& job_uid, int attempt, NoteStaging note) {
  return {job_uid, attempt, [note = std::move(note)](const storage::Uri& uri, const auto& handle) {
            note({uri.text(), handle});
          }};
}

void check_lease(const Lease& lease) {
  if (!lease.marker.empty() && !is_set(lease.marker)) throw lost_claim();
}

void discard_ousted(const Lease& lease, const storage::Uri& uri, const std::string& spared) {
  for (const auto& [uid, attempt] : lease.ousted) {
    storage::discard_earlier(uri, {uid, attempt}, spared);
  }
}

// A job may lack the right to list or delete beside its outputs. If the place is wrong altogether,
// writing the output will say so.
Claim::Claim(const Setup& setup, int attempt, NoteStaging note)
    : setup_(setup), attempt_(attempt), note_(std::move(note)) {
  for (const auto& [file, folder] : places_for_claim(setup)) {
    try {
      take(file, folder, /*gives_up=*/setup.job.spec.items.has_value());
      refusal_.reset();
      return;
    } catch (const Error& error) {
      if (error.reason() != Reason::AccessDenied && error.reason() != Reason::BadInput) throw;
      const bool is_denied = error.reason() == Reason::AccessDenied;
      refusal_ = Error(is_denied ? error.reason() : Reason::StorageError, "cannot claim {}: {}",
                       file.redacted(), error.what());
      lease_ = {};
      term_.clear();
    }
  }
  // Nothing else keeps the items of two attempts apart.
  if (refusal_ && setup.job.spec.items && locate_report(setup)) throw Error(*refusal_);
}

Claim::Claim(const Setup& setup, int attempt, NoteStaging note, const storage::Uri& checkpoints)
    : setup_(setup), attempt_(attempt), note_(std::move(note)) {
  take(checkpoints, checkpoints.below(".rankrun.claim").text(), /*gives_up=*/true);
}

void Claim::take(const storage::Uri& file, const std::string& folder, bool gives_up) {
  const Job& job = setup_.job;
  const Seconds patience = std::min(kItemsPatience, Seconds(job.spec.start_deadline_seconds) / 2);
  const auto start = std::chrono::steady_clock::now();
  const std::string new_term = random_hex(8);
  Claimant self{job.uid, attempt_, "", job.name_space, job.name};
  std::vector<storage::Marker> markers = storage::markers_in(uri_at(folder));
  // A claim that could not be removed again must not be set.
  storage::remove_marker(uri_at(folder + '/' + self.marker()));

  std::string awaited;
  for (Seconds pause{0.02};; pause = std::min(2 * pause, kBeatPause)) {
    const std::string earlier = earlier_term(claimants_among(markers), self);
    self.term = term_ = earlier.empty() ? new_term : earlier;
    const std::string marker = folder + '/' + self.marker();
    if (std::exchange(lease_.marker, marker) != marker) {
      on_failure(job.spec.items && !earlier.empty() ? ClaimFate::Idle : ClaimFate::Removed);
    }
    storage::set_marker(uri_at(marker));
    markers = storage::markers_in(uri_at(folder));
    const std::vector<Claimant> claimants = claimants_among(markers);
    const std::optional<Claimant> rival = rival_among(claimants, self);
    if (!rival && earlier_term(claimants, self) == earlier) break;

    storage::remove_marker(uri_at(marker));
    if (!rival) continue;
    const std::string cause = fmt::format("{} is writing {}", rival->title(), file.redacted());
    if (gives_up && std::chrono::steady_clock::now() - start > patience) {
      throw Error(Reason::StorageError, "{}; let it end first, or give this job other outputs",
                  cause);
    }
    if (std::exchange(awaited, rival->uid) != rival->uid)
      fmt::print(stderr, "waiting: {}\n", visible(cause));
    std::random_device random;
    std::this_thread::sleep_for(pause * std::uniform_real_distribution(0.25, 1.0)(random));
  }

  for (const Claimant& each : claimants_among(markers)) {
    if (each.uid != job.uid && !each.is_idle)
      lease_.ousted.emplace_back(each.uid, each.attempt + 1);
  }
  // A claim goes before the markers beside it, or for a moment it would look alive again.
  std::ranges::sort(markers, {}, &storage::Marker::name);
  for (const storage::Marker& each : markers) {
    if (each.name != self.marker()) storage::remove_marker(uri_at(folder + '/' + each.name));
  }
  const SignalsHeld for_the_function;
  heart_ = std::jthread(beat_until, lease_.marker);
}

void Claim::on_failure(ClaimFate fate) {
  if (!lease_.marker.empty()) note_({.uri = lease_.marker, .fate = fate});
}

void Claim::release() try {
  heart_ = {};
  if (refusal_) fmt::print(stderr, "other jobs were not kept out: {}\n", visible(refusal_->what()));
  if (!lease_.marker.empty()) remove_claim(lease_.marker);
} catch (const Error& error) {
  fmt::print(stderr, "the claim on the outputs is left behind: {}\n", visible(error.what()));
}

void settle_claim(const std::string& marker, ClaimFate fate) {
  if (fate == ClaimFate::Removed) remove_claim(marker);
  if (fate == ClaimFate::Idle && is_set(marker)) storage::set_marker(uri_at(marker + kIdle));
}

}  // namespace rankrun::worker::output
