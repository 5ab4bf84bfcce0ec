rankrun_test(link SOURCES link_test.cc tls_test.cc LIBRARIES rankrun_link OpenSSL::SSL)
