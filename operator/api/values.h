#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/api/field.h"

// Kinds of value that several of a spec's fields have.
namespace rankrun {

// The longest that each of a job's placeholders gets. URIs are checked with these.
struct UriScope {
  std::string_view job_name;
  int last_rank = 0;
  std::optional<std::string> longest_item;  // None if the job has no items.
};

// Text that is handed to C interfaces, where a NUL would cut it short.
std::string read_c_text(const Field& field, size_t max_length);

// One URI for each rank, or one with {rank}. An absent field has none.
std::vector<std::string> read_shard_uris(const Field& field, const UriScope& scope);

// A URI that is the same for all ranks.
std::string read_shared_uri(const Field& field, const UriScope& scope);

// Refuses a URI to write that all of the job's items would share.
void require_item(const Field& field, const UriScope& scope);

}  // namespace rankrun
