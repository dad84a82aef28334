# The libraries that every build of qref needs. A loader or the command finds its own.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(QREF_GEMMLOWP_INCLUDE_DIR gemmlowp/fixedpoint/fixedpoint.h REQUIRED)
pkg_check_modules(QREF_SLEEF REQUIRED IMPORTED_TARGET sleef)
find_package(Protobuf REQUIRED)
