#include "worker/checkpoint/saver.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "common/api/uris.h"
#include "common/base/text.h"
#include "data/storage/copy.h"
#include "worker/checkpoint/local_copy.h"
#include "worker/output/claim.h"
#include "worker/protocol/link.h"
#include "worker/protocol/requests.h"

namespace rankrun::worker::checkpoint {
namespace {

// Whether `work` has met no damage.
bool is_sound(int64_t number, const std::function<void()>& work) try {
  work();
  return true;
} catch (const Error& error) {
  if (error.reason() != Reason::BadInput) throw;
  say("checkpoint {} is passed over: {}", number, error.what());
  return false;
}

// Oldest first, as far as their lists of files show.
std::vector<Manifest> whole_checkpoints(Repository& repository) {
  repository.list();
  std::vector<Manifest> whole;
  for (const int64_t number : repository.numbers() | std::views::reverse) {
    is_sound(number, [&] {
      Manifest manifest = repository.read(number);
      repository.check_whole(manifest);
      whole.push_back(std::move(manifest));
    });
  }
  return whole;
}

Error none_is_whole(const Repository& repository) {
  return {Reason::BadInput, "no checkpoint at {} is whole", repository.folder().redacted()};
}

// What a saver has made of a checkpoint that it was to restore.
struct Restoration {
  bool is_sound = false;
  uint64_t fetched_bytes = 0;
};

// What the savers are to do next about restoring.
struct Candidate {
  Manifest manifest;
  bool is_restored = false;
};

struct Uploads {
  int64_t number = 0;               // The checkpoint's.
  std::map<std::string, int> pods;  // By digest.
};

class Saver {
 public:
  using Supervisor = Link<FromHelper<SaverNews>, ToSaver>;

  Saver(const Setup& setup, int attempt, Supervisor& link)
      : setup_(setup), attempt_(attempt), link_(link) {}

  void run() {
    std::get<Proceed>(link_.receive());
    restore();
    link_.send(SaverNews{Copied{}});
    while (true) {
      link_.send(SaverNews{Proceed{}});
      if (std::holds_alternative<Exit>(link_.receive())) break;
      save();
    }
    if (claim_) {
      output::check_lease(claim_->lease());
      repository_.remove_announcement();
      claim_->release();
    }
    link_.send(Finished{});
  }

 private:
  // `decide` runs in pod 0, on every pod's share. It may fill in news for the operator.
  template <typename Answer, typename Part>
  Answer round(const Part& part, const auto& decide) {
    link_.send(SaverNews{Share{encode(part)}});
    if (setup_.pod.index == 0) {
      const auto shares = std::get<Shares>(link_.receive());
      std::vector<Part> parts;
      parts.reserve(shares.all.size());
      for (const std::string& bytes : shares.all) parts.push_back(decode<Part>(bytes));
      Decision decision;
      decision.bytes = encode(Answer(decide(parts, decision)));
      link_.send(SaverNews{std::move(decision)});
    }
    return decode<Answer>(std::get<Decision>(link_.receive()).bytes);
  }

  void restore() {
    Restoration restoration;
    for (bool is_first = true;; is_first = false) {
      const auto candidate =
          round<Candidate>(restoration, [&](const auto& all, Decision& decision) {
            if (is_first) open();
            return is_first ? newest() : judge(all, decision);
          });
      if (candidate.is_restored) break;
      last_ = candidate.manifest;
      restoration.is_sound = is_sound(
          last_.number, [&] { restoration.fetched_bytes = local_.restore(last_, repository_); });
    }
    stopwatch_.lap();
  }

  void open() {
    refuse_others();
    claim_.emplace(setup_, attempt_, note_, repository_.folder());
    repository_.discard_announced();
    refuse_others();
    kept_ = whole_checkpoints(repository_);
    next_number_ = repository_.numbers().empty() ? 1 : *repository_.numbers().begin() + 1;
  }

  void refuse_others() {
    if (options_.resume) return;
    repository_.list();
    for (const int64_t number : repository_.numbers()) {
      Manifest manifest{.job_uid = setup_.job.uid};
      try {
        manifest = repository_.read(number);
      } catch (const Error& error) {
        if (error.reason() != Reason::BadInput) throw;
      }
      if (manifest.job_uid == setup_.job.uid) continue;
      throw Error(Reason::InvalidSpec,
                  "{} has the checkpoints of another job, {} (UID {}); set resume to go on from "
                  "them, or choose another URI",
                  repository_.folder().redacted(), manifest.job_name, manifest.job_uid);
    }
  }

  // To start afresh would soon prune what may still be mended.
  Candidate newest() const {
    if (kept_.empty() && next_number_ > 1) throw none_is_whole(repository_);
    return {kept_.empty() ? Manifest() : kept_.back()};
  }

  Candidate judge(const std::vector<Restoration>& all, Decision& decision) {
    if (!std::ranges::all_of(all, &Restoration::is_sound)) {
      kept_.pop_back();
      return newest();
    }
    if (last_.number != 0) {
      const auto is_own = [](const Restoration& each) { return each.fetched_bytes == 0; };
      say("restored checkpoint {} of {}, with {} and {} bytes; {} of {} had all on disk",
          last_.number, last_.time, counted(std::ssize(last_.files), "file"), last_.bytes(),
          std::ranges::count_if(all, is_own), counted(std::ssize(all), "pod"));
      decision.news = news_of(last_);
      decision.news->is_restored = true;
    }
    return {.is_restored = true};
  }

  void save() {
    const double seconds = stopwatch_.lap();
    const std::string time = format_time(now());
    try {
      local_.copy(last_);
    } catch (...) {
      throw current_error().within("cannot copy $RANKRUN_CHECKPOINT");
    }
    link_.send(SaverNews{Copied{}});

    const Changes changes = local_.changes();
    Manifest next;
    const auto uploads = round<Uploads>(changes, [&](const auto& all, Decision&) {
      next = {next_number_++, setup_.job.uid, setup_.job.name, attempt_, time, last_.files};
      Uploads assigned{next.number, checkpoint::apply(all, next)};
      output::check_lease(claim_->lease());
      repository_.announce(next, writer_);
      return assigned;
    });
    upload(changes, uploads);
    last_ = round<Manifest>(Proceed{}, [&](const auto&, Decision& decision) {
      publish(next);
      decision.news = news_of(next);
      decision.news->saved_seconds = seconds;
      return next;
    });
    local_.keep_only(last_);
  }

  void upload(const Changes& changes, const Uploads& uploads) const {
    std::map<std::string, File> own;
    for (const File& file : changes.written | std::views::values) {
      const auto uploader = uploads.pods.find(file.sha256);
      if (uploader == uploads.pods.end() || uploader->second != setup_.pod.index) continue;
      own[file.sha256] = {file.size, file.sha256, uploads.number};
    }
    const auto files = own | std::views::values | std::ranges::to<std::vector>();
    storage::for_each_file(files, [&](size_t index) {
      repository_.store(files[index], local_.path_of(files[index].sha256), writer_);
    });
  }

  void publish(const Manifest& manifest) {
    repository_.list();
    try {
      repository_.check_whole(manifest);
    } catch (const Error& error) {
      throw Error(Reason::StorageError,
                  "checkpoint {} is not whole at {}, which all pods must share: {}",
                  manifest.number, repository_.folder().redacted(), error.what());
    }
    const auto staged = repository_.stage(manifest, writer_);
    output::check_lease(claim_->lease());
    staged->publish();

    kept_.push_back(manifest);
    if (std::ssize(kept_) > options_.keep) kept_.erase(kept_.begin(), kept_.end() - options_.keep);
    try {
      repository_.prune(kept_);
    } catch (const Error& error) {
      say("an old checkpoint is left behind: {}", error.what());
    }
  }

  static CheckpointNews news_of(const Manifest& manifest) {
    return {manifest.number, static_cast<int64_t>(manifest.bytes()), manifest.time};
  }

  const Setup& setup_;
  const int attempt_;
  Supervisor& link_;
  const Checkpointing& options_ = *setup_.job.spec.checkpoint;
  const output::NoteStaging note_ = [this](const Staging& staging) { link_.send(staging); };
  const storage::Writer writer_ = output::noted_writer(setup_.job.uid, attempt_, note_);
  Repository repository_{{shared_uri(setup_.job, options_.uri), setup_.pod.base_folder}};
  LocalCopy local_{checkpoint_folder(setup_.pod)};
  Manifest last_;
  Stopwatch stopwatch_;

  // Only pod 0 has these.
  std::optional<output::Claim> claim_;
  std::vector<Manifest> kept_;  // Oldest first.
  int64_t next_number_ = 1;
};

}  // namespace

void run_saver(const Setup& setup, int attempt, Fd link) {
  Saver::Supervisor supervisor(std::move(link));
  try {
    Saver(setup, attempt, supervisor).run();
  } catch (...) {
    const Error error = current_error().within("spec.checkpoint");
    supervisor.send(
        SaverNews{Failed{{error.reason(), error.what(), {}, setup.pod.name, setup.pod.node}}});
  }
}

int64_t restore_into(const storage::Uri& uri, const std::string& folder) {
  namespace fs = std::filesystem;
  if (fs::exists(folder) && !fs::is_empty(folder))
    throw Error(Reason::InvalidSpec, "{} is not empty", folder);
  Repository repository(uri.text().ends_with('/') ? uri : uri.below("/"));
  for (const Manifest& manifest : whole_checkpoints(repository) | std::views::reverse) {
    const auto names = manifest.files | std::views::keys | std::ranges::to<std::vector>();
    const auto files = manifest.files | std::views::values | std::ranges::to<std::vector>();
    const auto fetch = [&](size_t index) {
      repository.fetch(files[index], folder + '/' + names[index]);
    };
    fs::create_directories(folder);
    if (is_sound(manifest.number, [&] { storage::for_each_file(files, fetch); }))
      return manifest.number;
    for (const fs::path& entry : fs::directory_iterator(folder)) fs::remove_all(entry);
  }
  if (!repository.numbers().empty()) throw none_is_whole(repository);
  throw Error(Reason::BadInput, "there is no checkpoint at {}", uri.redacted());
}

}  // namespace rankrun::worker::checkpoint
