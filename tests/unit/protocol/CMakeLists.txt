rankrun_test(protocol SOURCES protocol_test.cc LIBRARIES rankrun_protocol)
