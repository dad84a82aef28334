cmake_minimum_required(VERSION 3.25)
project(googletest_example LANGUAGES CXX)

# Uses an installed qref, or fetches it if given -DQREF_GIT_URL=...
if(QREF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(qref GIT_REPOSITORY ${QREF_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(qref)
else()
  find_package(qref 0.1 REQUIRED)
endif()
find_package(GTest 1.11 REQUIRED)

add_executable(googletest_example add_test.cc)
target_compile_options(googletest_example PRIVATE -fno-exceptions)
target_link_libraries(googletest_example PRIVATE qref::qref GTest::gmock_main)

enable_testing()
add_test(NAME googletest_example COMMAND googletest_example)
