qgraph_add_unit_test(formats-tests
  SOURCES
    CheckpointFixture.cpp
    CheckpointTest.cpp
    ElementTypeTest.cpp
    PackedFormatsTest.cpp
    SamplesTest.cpp
    WeightMapperTest.cpp
  LINK QGraphFormats
)
