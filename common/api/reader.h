#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/field.h"
#include "common/api/spec.h"

namespace rankrun::inline api {

// Kinds of value that several of a spec's fields have.

// The longest that each of a job's placeholders gets. URIs are checked with these.
struct UriScope {
  std::string_view job_name;
  int last_rank = 0;
  std::optional<std::string> longest_item;  // None if the job has no items.
  bool takes_folders = false;

  UriScope with_folders() const { return {job_name, last_rank, longest_item, true}; }
};

// Text that is handed to C interfaces, where a NUL would cut it short.
std::string read_c_text(const Field& field, size_t max_length);

// One URI for each rank, or one with {rank}, or one folder; with `takes_one`, any one URI. An
// absent field has none.
std::vector<std::string> read_shard_uris(const Field& field, const UriScope& scope,
                                         bool takes_one = false);

// A URI that is the same for all ranks.
std::string read_shared_uri(const Field& field, const UriScope& scope);

// Refuses a URI to write that all of the job's items would share.
void require_item(const Field& field, const UriScope& scope);

// Reads a job's `spec` field with its defaults. Throws a FieldError for the first fault.
Spec read_spec(const Field& field, std::string_view job_name);

// Reads the fields of a spec that say what each rank runs: the module or command, its files, and
// how it is timed. The ranks and the device are read before.
void read_program(const Field& field, const UriScope& scope, Spec& spec);

// Each throws a FieldError for the first fault.
Items read_items(const Field& field, int ranks, std::string_view job_name);
Expect read_expect(const Field& field, const UriScope& scope);

// The inverse: adds both fields to the JSON of a spec.
void encode_items(const Spec& spec, Json& json);

// Reads mesh, arguments and results from a job's `spec` field into `spec`, which has all its other
// fields. Throws a FieldError for the first fault.
void read_sharding(const Field& field, const UriScope& scope, Spec& spec);

// The inverse: adds those fields to the JSON of a spec.
void encode_sharding(const Spec& spec, Json& json);

// The name of another object, and a name with an optional prefix, as a label's key is.
std::string read_object_name(const Field& field);
std::string read_qualified_name(const Field& field);

// Throws a FieldError for a RankJob's metadata that the API server would refuse.
void check_metadata(const Field& metadata);

}  // namespace rankrun::inline api
