<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.nvmf4j</groupId>
    <artifactId>nvmf4j-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>nvmf4j-core</artifactId>
  <name>nvmf4j-core</name>
  <description>The reactor, memory and transport interfaces that both ends share</description>

  <dependencies>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-proto</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>
</project>
