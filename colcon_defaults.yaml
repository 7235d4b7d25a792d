# colcon stops looking at the root package.xml, and would miss mint_msgs.
build:
  base-paths: [".", "mint_msgs"]
test:
  base-paths: [".", "mint_msgs"]
list:
  base-paths: [".", "mint_msgs"]
