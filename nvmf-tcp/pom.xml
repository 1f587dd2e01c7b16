<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.nvmf4j</groupId>
    <artifactId>nvmf4j-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>nvmf4j-tcp</artifactId>
  <name>nvmf4j-tcp</name>
  <description>NVMe/TCP for both ends</description>

  <properties>
    <!-- The tests that count allocations need the optimising compiler. -->
    <quick.jvm.flags />
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-core</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- The simulated sockets, for the whole-system simulator. -->
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>test-jar</goal>
            </goals>
            <configuration>
              <includes>
                <include>io/nvmf4j/tcp/sim/**</include>
              </includes>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
