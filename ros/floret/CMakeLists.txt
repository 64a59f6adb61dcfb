cmake_minimum_required(VERSION 3.20)
project(floret NONE)

find_package(ament_cmake_core REQUIRED)
find_program(CARGO cargo REQUIRED)
option(FLORET_REALSENSE "Link librealsense, for a D435 with no ROS driver" ON)

get_filename_component(root ${PROJECT_SOURCE_DIR}/../.. REALPATH)
set(target_dir "$ENV{CARGO_TARGET_DIR}")
if(NOT target_dir)
  set(target_dir ${PROJECT_BINARY_DIR}/cargo)
endif()
if(FLORET_REALSENSE)
  set(packages --workspace --all-features)
  # ROS keeps librealsense where pkg-config does not look.
  file(GLOB found "/opt/ros/$ENV{ROS_DISTRO}/lib/*/pkgconfig/realsense2.pc")
  if(found AND NOT DEFINED ENV{CONDA_PREFIX})
    get_filename_component(folder ${found} DIRECTORY)
    set(search "PKG_CONFIG_PATH=${folder}:$ENV{PKG_CONFIG_PATH}")
  endif()
else()
  set(packages --package floret --package floret-ros)
endif()
file(STRINGS messages.txt messages)
list(JOIN messages "$<SEMICOLON>" messages)

# r2r would find each message package twice if colcon's CMAKE_PREFIX_PATH stayed.
add_custom_target(cargo_build ALL
  COMMAND ${CMAKE_COMMAND} -E env --unset=CMAKE_PREFIX_PATH ${search} "IDL_PACKAGE_FILTER=${messages}"
    ${CARGO} build --release --locked ${packages} --target-dir ${target_dir}
  WORKING_DIRECTORY ${root}
  VERBATIM USES_TERMINAL)

foreach(program floret floret-node floret-modbus floret-probe floret-simulator)
  install(PROGRAMS ${target_dir}/release/${program} DESTINATION lib/floret)
endforeach()
file(CREATE_LINK ../lib/floret/floret ${PROJECT_BINARY_DIR}/floret SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/floret DESTINATION bin)
foreach(folder calibration config docs examples launch models)
  install(DIRECTORY ${root}/${folder} DESTINATION share/floret PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES ${root}/README.md ${root}/LICENSE ${root}/docker/floret.service DESTINATION share/floret)

ament_package()
