<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.nvmf4j</groupId>
    <artifactId>nvmf4j-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>nvmf4j-cli</artifactId>
  <name>nvmf4j-cli</name>
  <description>The nvmf4j command</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
    <test.jvms>3</test.jvms>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-daemon</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-initiator</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>info.picocli</groupId>
      <artifactId>picocli</artifactId>
      <version>4.7.7</version>
    </dependency>
    <dependency>
      <groupId>org.hdrhistogram</groupId>
      <artifactId>HdrHistogram</artifactId>
      <version>2.2.2</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
        <filtering>true</filtering>
      </resource>
    </resources>
    <plugins>
      <!-- build/lib is the command's whole module path. -->
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <outputDirectory>${project.build.directory}/lib</outputDirectory>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <includeScope>runtime</includeScope>
              <outputDirectory>${project.build.directory}/lib</outputDirectory>
              <overWriteReleases>true</overWriteReleases>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- A profile, because a build that skips the tests makes no test jar, and could not resolve this. -->
    <profile>
      <id>test-kit</id>
      <activation>
        <property>
          <name>!maven.test.skip</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>io.nvmf4j</groupId>
          <artifactId>nvmf4j-backends</artifactId>
          <version>${project.version}</version>
          <type>test-jar</type>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
