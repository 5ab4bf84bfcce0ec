#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/json.h"

namespace rankrun::inline api {

// The text of one YAML document: valid UTF-8, each line ending in "\n".
struct Document {
  std::string text;
  int first_line = 1;  // In its file.
};

// Decodes and cuts a file as kubectl does: UTF-8, or UTF-16 after a byte-order mark, holding YAML
// documents between "---" lines or JSON objects one after another. Throws InvalidSpec.
std::vector<Document> split_documents(std::string_view bytes);

// What kubectl makes of an unquoted scalar other than null. That is YAML 1.1 as Go reads it: y and
// off are booleans, 017, 0o17, 1_000 and 1e3 are numbers, and dates and 1:30 are strings. A number
// may come out infinite or NaN, which JSON cannot hold.
Json resolve_plain_scalar(std::string_view text);

// Calls `visit` with each document of a YAML or JSON file that is not empty, as the JSON that
// kubectl would send. Throws InvalidSpec with the line for malformed text, a key given twice,
// aliases that expand too far, and any FieldError from `visit`.
void read_documents(std::string_view bytes, const std::function<void(const Json&)>& visit);

}  // namespace rankrun::inline api
