#include "worker/output/fingerprints.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/api/uri_syntax.h"
#include "common/base/crypto.h"
#include "common/base/host.h"
#include "common/base/process.h"
#include "data/storage/copy.h"

namespace rankrun::worker::output {
namespace {

// Any Error will do to say that there is no fingerprint.
std::string known_stamp(const storage::Uri& uri) {
  std::string stamp = stamp_of(uri);
  if (stamp.empty()) throw Error(Reason::BadInput, "it has no version");
  return stamp;
}

// As the spec writes them, and for one rank.
std::vector<std::string> reads_of(const Spec& spec, int rank) {
  std::vector<std::string> uris;
  if (spec.module_sha256.empty()) uris.push_back(spec.module);
  for (const ExtraFile& file : spec.files) uris.push_back(file.uri);
  for (const ParameterFile& file : spec.options.parameters) uris.push_back(file.uri);
  for (const Argument& argument : spec.arguments) uris.push_back(argument.uri);
  for (const auto& shards : {spec.inputs, spec.expect.value_or(Expect{}).outputs}) {
    if (!shards.empty()) uris.push_back(shards.at(shards.size() == 1 ? 0 : rank));
  }
  std::erase(uris, "");
  return uris;
}

// Without what only says how many work, for how long and on which items, or where files are.
std::string deciding_fields(Spec spec) {
  const Spec defaults;
  spec.ranks = group_size(spec);
  spec.items.reset();
  spec.ranks_per_pod = defaults.ranks_per_pod;
  spec.backoff_limit = defaults.backoff_limit;
  spec.start_deadline_seconds = defaults.start_deadline_seconds;
  spec.active_deadline_seconds = spec.stall_timeout_seconds = std::nullopt;
  spec.ttl_seconds_after_finished.reset();
  spec.suspend = defaults.suspend;
  spec.module = spec.report = spec.requirements_uri = "";
  spec.inputs.clear();
  if (spec.expect) spec.expect->outputs.clear();
  for (ExtraFile& file : spec.files) {
    if (is_folder(file.uri)) file.path = folders::path_of_folder(file, file.uri);
    file.uri.clear();
  }
  for (ParameterFile& file : spec.options.parameters) file.uri.clear();
  for (Argument& argument : spec.arguments) argument.uri = argument.uri.empty() ? "" : "file";
  spec.requirements.clear();
  return encode_worker_job({.spec = std::move(spec)});
}

// What takes the place of an image in a local run.
std::string describe_python() try {
  const std::string python = first_variable({"RANKRUN_PYTHON"});
  const Fd answer = memory_file("");
  Process({.arguments = {python.empty() ? "python3" : python, "-c",
                         "import os, sys; print(sys.version, sorted(name for folder in sys.path "
                         "if os.path.isdir(folder) for name in os.listdir(folder) "
                         "if name.endswith('-info')))"},
           .environment = own_environment(),
           .output = answer.get(),
           .errors = answer.get()})
      .wait();
  return read_file(fmt::format("/proc/self/fd/{}", answer.get()), SIZE_MAX / 2);
} catch (const Error&) {
  return "none";
}

}  // namespace

std::string stamp_of(const storage::Uri& uri) try {
  if (!uri.local_path()) return storage::version_of(uri).value_or("");
  struct stat status{};
  if (::stat(uri.text().c_str(), &status) != 0) return "";
  if (std::cmp_less_equal(status.st_size, storage::kSmallFileBytes)) {
    return fmt::format("{} {}", status.st_size, storage::checksum(uri));
  }
  return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
} catch (const Error&) {
  return "";
}

std::string Fingerprints::of(int rank, const std::string& item) try {
  std::call_once(is_loaded_, [this] { load_common(); });
  if (common_.empty()) return "";
  std::vector<std::string> reads = reads_of(spec_, rank);
  std::erase_if(reads, [](const std::string& uri) { return !has_item(uri); });
  std::vector<std::string> writes{output_uri(setup_.job, rank, item).value_or("")};
  for (const ResultFile& file : result_files(setup_.job, item)) writes.push_back(file.uri);
  for (std::string& uri : writes) uri = storage::Uri(uri, setup_.pod.base_folder).redacted();
  return sha256(fmt::format("{} {} {:?} {} {}", common_, rank, item, writes,
                            stamps_of(reads, rank, item)))
      .substr(0, 32);
} catch (const Error&) {
  return "";
}

// A pod keeps what it has fetched from attempt to attempt, so it keeps this with it.
void Fingerprints::load_common() {
  if (!report_uri(setup_.job)) return;
  own_ = {setup_.job, setup_.pod.base_folder};
  const std::string path = setup_.pod.work_folder + "/fingerprint";
  const Fd file(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + path));
  checked(TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)), "lock " + path);
  std::string text = read_file(path, 1024);
  if (text.empty()) {
    try {
      text = common();
    } catch (const Error&) {
      text = "?";
    }
    if (!write_all(file.get(), text)) return;
  }
  if (text != "?") common_ = text;
}

std::string Fingerprints::common() const {
  const Pod& pod = setup_.pod;
  if (!pod.single_machine && pod.software.image.empty()) return "?";
  std::string text = fmt::format("{} {} {} {}", version(), deciding_fields(spec_),
                                 pod.software.image, pod.software.digest);
  for (int rank = 0; rank < group_size(spec_); ++rank) {
    std::vector<std::string> reads = reads_of(spec_, rank);
    std::erase_if(reads, [&](const std::string& uri) {
      const bool is_shard = std::ranges::contains(spec_.inputs, uri) ||
                            (spec_.expect && std::ranges::contains(spec_.expect->outputs, uri));
      return has_item(uri) || (rank > 0 && !is_shard);
    });
    text += stamps_of(reads, rank, "");
  }
  if (!spec_.command.empty()) text += stamp_command();
  if (pod.single_machine &&
      (!spec_.command.empty() || runtime_named(spec_.runtime).is_interpreted)) {
    text += describe_python();
  }
  return sha256(text);
}

// A word may name its script or a file of settings, or be a shell's line that names scripts.
std::string Fingerprints::stamp_command() const {
  namespace fs = std::filesystem;
  const Pod& pod = setup_.pod;
  std::string text;
  const auto add = [&](const fs::path& name, bool only_scripts) {
    const std::string path = pod.base_folder / name;
    std::error_code no_file;
    if (!fs::is_regular_file(path, no_file) || own_.has(fs::canonical(path).string())) return false;
    const bool is_python = path.ends_with(".py");
    if (only_scripts && !is_python && !path.ends_with(".sh") && ::access(path.c_str(), X_OK) != 0) {
      return false;
    }
    text += known_stamp({path, "/"}) + (is_python ? stamp_local_code(path) : "");
    return true;
  };
  for (const std::string& word : spec_.command) {
    if (add(word.substr(word.find('=') + 1), false)) continue;
    for (size_t start = 0, end = 0; end != word.npos; start = end + 1) {
      end = word.find_first_of(" \t\n;&|()'\"", start);
      add(word.substr(start, end - start), true);
    }
  }
  if (!pod.single_machine) return text;
  for (const auto folder : first_variable({"PATH"}) | std::views::split(':')) {
    if (add(fs::path(std::string_view(folder)) / spec_.command.front(), true)) break;
  }
  return spec_.files.empty() ? text + stamp_local_code(pod.base_folder + '/') : text;
}

std::string Fingerprints::stamps_of(const std::vector<std::string>& reads, int rank,
                                    const std::string& item) const {
  std::string text;
  for (const std::string& written : reads) {
    const storage::Uri uri(UriTemplate(written).expand(setup_.job.name, rank, item),
                           setup_.pod.base_folder);
    const bool is_code = std::ranges::contains(spec_.files, written, &ExtraFile::uri);
    // An ETag goes with the bytes, wherever the plugin has uploaded them this time.
    const size_t start = uri.local_path() ? 0 : uri.text().rfind('/');
    text += fmt::format("{:?} {:?}\n", uri.text().substr(start),
                        is_folder(written) ? stamp_folder(uri, is_code) : known_stamp(uri));
    if (written == spec_.module && uri.local_path() && written.ends_with(".py"))
      text += stamp_local_code(uri.text());
  }
  return text;
}

std::string Fingerprints::stamp_folder(const storage::Uri& folder, bool is_code) const {
  const std::vector<storage::Entry> files =
      is_code ? folders::list_code(folder, own_) : folders::list_files(folder);
  std::vector<std::string> stamps(files.size());
  storage::for_each_file(std::vector<uint64_t>(files.size()), [&](size_t index) {
    stamps[index] = files[index].name + ' ' + known_stamp(folder.below(files[index].name));
  });
  return sha256(fmt::format("{}", stamps));
}

// What a Python file can import from beside itself: modules, one level of folders, and packages.
std::string Fingerprints::stamp_local_code(const std::string& path) const {
  const storage::Uri folder(path.substr(0, path.rfind('/') + 1), "/");
  std::set<std::string> stamps;
  const auto take = [&](const storage::Entry& file) {
    if (!file.name.ends_with(".py") && !file.name.ends_with(".so")) return;
    const storage::Uri uri = folder.below(file.name);
    if (!own_.has(uri.text())) stamps.insert(file.name + ' ' + known_stamp(uri));
  };
  storage::list(folder, take, [&](const std::string& name) {
    if (name.find_first_of(".- ") != name.npos) return false;
    if (::access(folder.below(name).text().c_str(), R_OK | X_OK) != 0) return false;
    const std::string top = folder.below(name.substr(0, name.find('/'))).text();
    return !name.contains('/') || ::access((top + "/__init__.py").c_str(), F_OK) == 0;
  });
  return sha256(fmt::format("{}", stamps));
}

}  // namespace rankrun::worker::output
