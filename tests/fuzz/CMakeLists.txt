# The preset `fuzz` links each target with libFuzzer. Other presets only list them for the linters.
add_custom_target(fuzzers)
foreach(name IN ITEMS manifest messages shard text)
  rankrun_program(fuzz_${name} SOURCES ${name}.cc LIBRARIES rankrun_coordinator rankrun_tensor)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

# Their libraries bring much else, which would take long to compile.
target_sources(fuzz_text PRIVATE
  ${PROJECT_SOURCE_DIR}/data/storage/ranges.cc
  ${PROJECT_SOURCE_DIR}/data/storage/uri.cc
  ${PROJECT_SOURCE_DIR}/worker/supervisor/pmi.cc)
