<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.nvmf4j</groupId>
    <artifactId>nvmf4j-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>nvmf4j-examples</artifactId>
  <name>nvmf4j-examples</name>
  <description>Short programs that use the libraries</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-initiator</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-target</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>
</project>
