#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/job.h"

namespace rankrun::inline api {

// A URI as a job writes it: with {job}, {rank} and {item}, the last two also padded as {rank:05},
// and with {{ and }} for braces.
class UriTemplate {
 public:
  // Throws InvalidSpec for an unknown placeholder or a lone brace.
  explicit UriTemplate(std::string_view text);

  bool has_rank() const;
  bool has_item() const;

  // In a file:// or HTTP URI the item's name is percent-encoded, so it is always a name.
  std::string expand(std::string_view job_name, int rank, std::string_view item = "") const;

  // Whether `uri` is what some rank and some accepted item make of this, or lies in that folder. No
  // percent-encoding is undone.
  bool covers(std::string_view job_name, std::string_view uri,
              const std::function<bool(std::string_view item)>& accepts) const;

  // The text before the first placeholder.
  const std::string& fixed_prefix() const { return parts_.front().text; }

 private:
  enum class Placeholder { None, Job, Rank, Item };

  // Plain text and the placeholder that follows it. Only the last part has none.
  struct Part {
    std::string text;
    Placeholder placeholder = Placeholder::None;
    size_t width = 0;
  };

  std::vector<Part> parts_;
};

// The template that stands for exactly this text.
std::string without_placeholders(std::string_view text);

// A valid job's URIs with their placeholders filled in. A relative path stays relative. With items,
// a rank is one of its group, and `item` is the item's name.

// One of the URIs that are the same for all ranks.
std::string shared_uri(const Job& job, const std::string& uri, std::string_view item = "");

// Whether the URI differs from item to item.
bool has_item(const std::string& uri);

std::optional<std::string> input_uri(const Job& job, int rank, std::string_view item = "");
// One file without {rank} is rank 0's alone, and one folder without it is every rank's.
std::optional<std::string> output_uri(const Job& job, int rank, std::string_view item = "");
std::optional<std::string> expected_uri(const Job& job, int rank, std::string_view item = "");

// All of a job's outputs are folders, or none is.
bool has_folder_outputs(const Spec& spec);

// Where a folder output also appears in the working folder, if it does: at its own path if that is
// relative and stays within, or else at what follows kHereFolder in it.
std::optional<std::string> working_path_of(std::string_view output);

// By this folder's name, a stand-in on S3 keeps the relative path that it stands for.
inline constexpr std::string_view kHereFolder = ".rankrun-here";

// A glob as the folder before its first wildcard, with its slash, and the rest.
std::pair<std::string, std::string> split_glob(std::string_view glob);

// spec.inputs for a job that has a glob and names none.
std::vector<std::string> matches_as_inputs(const Items& items);

// Whether a URI of spec.files has {item}.
bool files_have_item(const Spec& spec);

// Without {item} in it, spec.function is plain text.
bool function_has_item(const Spec& spec);
std::string function_of(const Job& job, std::string_view item);

// The files of spec.results, each with the indices of the results that it holds.
struct ResultFile {
  std::string uri;
  std::vector<size_t> results;
};

std::vector<ResultFile> result_files(const Job& job, std::string_view item = "");

// spec.report, or else <name>.report.json in the deepest folder, free of placeholders, of the
// first S3 or file output or result. A job that builds on the last report, by a folder output or
// by resuming, goes by its generateName if it has one.
std::optional<std::string> report_uri(const Job& job);

// The deepest folder of a URI that is free of placeholders, with its slash; "" for the working
// folder. HTTP has none.
std::optional<std::string> fixed_folder(const std::string& uri);

// Where a job that fails without a report says why: beside the report, unless that is on HTTP.
std::optional<std::string> failure_record_uri(const Job& job);
inline constexpr const char* kFailureRecordEnding = ".failure";

// Throws InvalidSpec if the job would write one URI twice, or overwrite its module or an input.
// parse_job() calls it with no folder. A caller that knows where relative paths start calls it
// again, to catch a relative and an absolute spelling of one file. Links are not followed.
void check_collisions(const Job& job, std::string_view base_folder = "");

// The work of that check: the length of the URIs that it compares, with their placeholders filled
// in. It refuses a job, or an item, with more than kMaxJobUriBytes.
size_t compared_uri_bytes(const Job& job);

}  // namespace rankrun::inline api
