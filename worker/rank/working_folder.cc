#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include "common/api/uri_syntax.h"
#include "common/base/text.h"
#include "data/storage/archive.h"
#include "worker/rank/stages.h"

namespace rankrun::worker::rank {
namespace {

namespace fs = std::filesystem;

// An archive may have brought a link, which would lead a later file out of the folder.
fs::path place_within(const fs::path& folder, const std::string& path) {
  fs::path place = folder;
  for (const fs::path& part : fs::path(path).lexically_normal()) {
    if (part != ".") place /= part;
    if (fs::is_symlink(place)) {
      throw Error(Reason::BadInput, "its path {} leads through a symbolic link", path);
    }
  }
  return place;
}

// `home` is the folder's parent, where an archive lies until it is unpacked.
void bring(const storage::Uri& uri, const ExtraFile& file, const fs::path& folder,
           const fs::path& home) {
  if (!file.extract) {
    const fs::path path = place_within(folder, file.path.empty() ? file_name_of(uri) : file.path);
    fs::remove(path);  // A later file replaces an earlier one.
    return download(uri, path);
  }

  const fs::path destination = place_within(folder, file.path);
  fs::remove_all(home / "archive");
  const std::string archive = PodCache(home, 0).file(uri, "archive");
  try {
    storage::extract_archive(archive, destination);
  } catch (const Error& error) {
    throw error.within(uri.redacted());
  }
  fs::remove_all(home / "archive");
}

void bring_folder(const storage::Uri& uri, const std::string& path, const Call& call,
                  const fs::path& folder) {
  const std::vector<storage::Entry> files = folders::list_code(uri, call.own_outputs());
  for (const storage::Entry& file : files) fs::remove(place_within(folder, path + '/' + file.name));
  download(uri, files, place_within(folder, path));
}

void link_entries(const fs::path& from, const fs::path& folder) {
  for (const fs::path& entry : fs::directory_iterator(from)) {
    fs::create_symlink(entry, folder / entry.filename());
  }
}

// Leaves an empty folder at the path, and changes nothing that a link on the way leads to.
void make_way(const fs::path& folder, const fs::path& path) {
  const Fd lock(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));  // Against the pod's other ranks.
  checked(TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)), "lock the working folder");
  fs::path place = folder;
  for (const fs::path& part : path.parent_path()) {
    place /= part;
    if (!fs::is_symlink(place)) continue;
    const fs::path target = fs::weakly_canonical(place);
    fs::remove(place);
    fs::create_directory(place);
    if (fs::is_directory(target)) link_entries(target, place);
  }
  fs::remove_all(folder / path);
  fs::create_directories(folder / path);
  ::flock(lock.get(), LOCK_UN);
}

bool has_working_folder(const Call& call) {
  if (call.has_own_files()) return !call.is_rehearsal;
  return !call.files.empty() || call.has_working_path();
}

// Its path is the same for all of a rank's calls, since Python remembers it.
std::string working_folder(const Rank& rank, const Call& call) {
  return (call.has_own_files() ? rank.scratch : rank.spec.pod.work_folder) + "/files";
}

bool shares_output_folder(const Call& call) {
  return call.has_working_path() && call.folder->is_every_ranks && !call.has_own_files();
}

bool is_cache(const std::string& name) {
  return name.starts_with('.') || name == "__pycache__" || name.starts_with("torchinductor_");
}

}  // namespace

void fill_working_folder(const Rank& rank, const Fetched& call) {
  const bool is_calls_own = call.has_own_files();
  if (!has_working_folder(call)) return;
  const std::string& home = is_calls_own ? call.scratch : rank.spec.pod.work_folder;
  PodCache(home, rank.placement.attempt).folder("files", [&](const std::string& draft) {
    fs::create_directory(draft);
    if (call.files.empty()) link_entries(rank.spec.pod.base_folder, draft);
    for (size_t index = 0; const auto& [file, source] : call.files) {
      try {
        storage::Uri uri = source.uri;
        const bool is_tree = is_folder(uri.text());
        if (is_calls_own && source.is_common) {
          const std::string copy =
              rank.cache_for(call, source).file(uri, fmt::format("file-{}", index));
          uri = {is_tree ? copy + '/' : copy, "/"};
        }
        is_tree ? bring_folder(uri, file.path, call, draft) : bring(uri, file, draft, home);
      } catch (...) {
        throw current_error().within(fmt::format("spec.files[{}]", index));
      }
      ++index;
    }
  });
}

void enter_working_folder(const Rank& rank, const Fetched& call) {
  const bool is_calls_own = call.has_own_files();
  if (!has_working_folder(call)) return;
  const std::string folder = working_folder(rank, call);
  if (is_calls_own) {
    fs::remove_all(folder);
    fs::rename(call.scratch + "/files", folder);
    fs::rename(call.scratch + "/files.list", folder + ".list");
  }
  fs::current_path(folder);
  ::setenv("PWD", folder.c_str(), 1);
  if (call.files.empty()) return;
  const char* python_path = std::getenv("PYTHONPATH");
  if (python_path != nullptr && std::string_view(python_path).starts_with(folder)) return;
  ::setenv("PYTHONPATH", (python_path == nullptr ? folder : folder + ':' + python_path).c_str(), 1);
}

bool keeps_output_folder(const Rank& rank, const Call& call) {
  return !shares_output_folder(call) || rank.placement.local_rank == 0;
}

void prepare_output(const Rank& rank, Fetched& call) {
  if (call.is_rehearsal) return;
  const fs::path own = fs::path(call.scratch) / "output";
  const storage::Uri* file =
      call.first_ranks_output ? &*call.first_ranks_output : call.destination();
  if (call.has_working_path()) {
    const fs::path folder = working_folder(rank, call);
    if (keeps_output_folder(rank, call)) make_way(folder, *call.folder->working_path);
    call.output_path = folder / *call.folder->working_path;
  } else if (call.folder || (file != nullptr && rank.spec.is_command())) {
    fs::create_directory(own);
    call.output_path = call.folder ? own : own / file_name_of(*file);
  }
  if (shares_output_folder(call)) rank.link.barrier();
}

void warn_of_lost_files(const Rank& rank, const Fetched& call) {
  constexpr size_t kMostNames = 5;
  const Pod& pod = rank.spec.pod;
  const bool has_output =
      call.folder || call.output || call.first_ranks_output || !call.results.files.empty();
  // In a pod, /tmp is also where programs keep what they do not mean to last.
  const bool loses_tmp = !has_output && !pod.single_machine && pod.base_folder == "/tmp";
  if (rank.placement.local_rank != 0 || (!has_working_folder(call) && !loses_tmp)) return;

  const fs::path folder = has_working_folder(call) ? working_folder(rank, call) : pod.base_folder;
  const auto is_given =
      PodCache(call.has_own_files() ? rank.scratch : pod.work_folder, 0).as_made("files");
  std::set<std::string> names;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path path = entry->path().lexically_relative(folder);
    const bool is_output = call.folder && call.folder->is_working_path(path.string() + '/');
    if (is_output || is_cache(path.filename())) {
      entry.disable_recursion_pending();
    } else if (std::error_code gone; fs::is_regular_file(entry->symlink_status(gone))) {
      if (!is_given(path)) names.insert(path);
    }
  }
  if (names.empty()) return;
  say("the job wrote {} into its working folder, which goes with it: {}{}. To keep a folder, name "
      "it as the output, as in --outputs model/",
      counted(std::ssize(names), "file"), fmt::join(names | std::views::take(kMostNames), ", "),
      names.size() > kMostNames ? ", ..." : "");
}

}  // namespace rankrun::worker::rank
