#include "common/api/client.h"

#include "common/api/uri_syntax.h"

namespace rankrun::inline api {

std::string client_of(const Spec& spec) {
  std::string digest = spec.client;
  const auto look_at = [&](std::string_view uri) {
    if (uri.starts_with("client://")) digest = split_uri(uri).authority;
  };
  for (const std::string* uri : {&spec.module, &spec.requirements_uri, &spec.report}) look_at(*uri);
  for (const std::string& uri : spec.inputs) look_at(uri);
  for (const std::string& uri : spec.outputs) look_at(uri);
  for (const ExtraFile& file : spec.files) look_at(file.uri);
  for (const ParameterFile& file : spec.options.parameters) look_at(file.uri);
  for (const Argument& argument : spec.arguments) look_at(argument.uri);
  for (const Result& result : spec.results) look_at(result.uri);
  if (spec.items) look_at(spec.items->glob);
  for (const std::string& uri : spec.expect.value_or(Expect{}).outputs) look_at(uri);
  return digest;
}

}  // namespace rankrun::inline api
