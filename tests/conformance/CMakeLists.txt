# The table as modules of Relax and IREE, in build/tests/conformance.

set(table ../collectives/plan.py compile.py runners.py table.py)
foreach(device cpu cuda)
  foreach(ranks 1 2 4)
    compile_for_tests(table-${device}-${ranks}.so
      DEPENDS ${table} relax_module.py
      COMMAND -m conformance.compile relax ${device} ${ranks})
    compile_for_tests(table-${device}-${ranks}.vmfb
      DEPENDS ${table} stablehlo.py ${iree_sources}
      COMMAND -m conformance.compile iree ${device} ${ranks})
  endforeach()
endforeach()
